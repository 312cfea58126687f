kind: lstm

# The network.
averaging: 0.02           # seconds of frames that are averaged into one; 0: none
stacking: 2               # averaged frames that make one step
projection: 256           # rectified units before the first layer; 0: none
layers: 1
units: 64                 # of each layer in each direction
bidirectional: false
pooling: mean_deviation   # of each unit over time; or mean, last, or answers: the mean of every step's own answer
pool_inputs: true         # the output also sees the mean and deviation of the frames and their projection; not for answers
cell: standard            # or paper, the cochlear paper's, to which the next two settings apply
gate_gain: 3.0
gate_bias_step: 0.5       # the gates of unit n start with biases of n times this, negative for the forget gate

# Its training. The number of epochs is trainer.max_epochs.
learning_rate: 0.005      # AdamW's, at the peak of the schedule
weight_decay: 0.01
batch_size: 32
priors: equal             # every class weighs the same in the loss; or observed
label_smoothing: 0.1
dropout: 0.5              # before the output layer
truncation: null          # steps between updates, for pooling=answers; null: one update for a whole batch

# Random changes to what training sees.
crop: 2.5                 # seconds; null: whole sequences
voice_noise: 1.0          # offsets like those between utterances of one class, at this many times their size
offset_noise: 0.1         # the deviation of each column's own offset
scale_noise: 0.1          # the deviation of the logarithm of each column's gain
