kind: ratings # numbers such as arousal and valence: 'data.columns.ratings=[arousal,valence]'
