# Training sees only the audio as given.
copies: 0
noise: null
rooms: null
speeds: []
