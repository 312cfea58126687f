# Each file is a .npy array of shape [time, columns].
kind: precomputed
columns: null # null: as many as the first file has
hop: 0.01 # seconds that a row stands for
