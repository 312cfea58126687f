kind: adaboost
rounds: 10            # each trains one perceptron with the settings below
units: 14
epochs: 500
learning_rate: 0.3
momentum: 0.2
batch_size: 128       # frames whose mean gradient makes one step
frames: 8000          # training frames, drawn at random
priors: equal         # equally many frames of each class; or observed
