kind: svm
nu: 0.5
gamma: 0.1            # of the kernel exp(-gamma * distance²); suits about 20 features
tolerance: 1.0e-3
frames: 8000          # training frames, drawn at random; the time grows with their square
priors: equal         # equally many frames of each class; or observed
