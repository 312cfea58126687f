kind: nearest_neighbor
frames: 30000         # training frames, drawn at random; the model file holds them
priors: equal         # equally many frames of each class; or observed
