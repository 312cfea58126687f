kind: meslin

# The reservoirs: one for each of the front end's streams, each leak rate and each direction.
units: 64                   # 0: no reservoir, the features' own means and deviations
connectivity: 0.1
spectral_radius: 1.3
leak_rates: [1.0, 0.08]
bidirectional: true
input_scale: 1.2
bias_scale: 1.0
pooling: views              # over voiced, unvoiced, early and late frames; or mean_deviation or mean, over all; or last
washout: 0                  # frames that are read once beforehand, to settle the state
random_start: false         # start from a random state, not from zero
reservoir_per_class: false  # needs covariance=diagonal

# The mixture of each class.
kernels: 1
covariance: shared          # full, one for all kernels; or diagonal, one for each
shrinkage: null             # of EM's covariances toward the identity; null: 0.5, or 0.85 on a pretrained encoder; for ratings, by the data's size
copy_emphasis: 1.8          # the factor on the differences between an utterance's augmented copies, which the scores then ignore
priors: equal               # or observed, the classes' shares of the training data
training: em                # or ascent, the paper's online gradient ascent, which needs covariance=diagonal
epochs: 20                  # EM stops sooner once it has settled

# For training=ascent.
objective: log_likelihood   # or likelihood
mixing_rate: 1.0e-2
mean_rate: 1.0e-3
deviation_rate: 1.0e-4
