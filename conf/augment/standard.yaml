# Training also sees changed copies of each utterance. The reported score is that of the audio as given.
# Degraded copies, in turn through a noisy room and a telephone. null: 2, or none with prepare.level=false.
copies: null
noise: null   # a folder of your own noise, which half of the copies then take
rooms: null   # a folder of your own impulse responses, likewise
speeds: null  # one more plain copy at each of these speeds; null: [0.9, 1.1] for the LSTM, otherwise none
