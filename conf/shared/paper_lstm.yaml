# @package _global_
# The cochlear paper's LSTM. It names no loss, optimiser or number of epochs, so those are ours.
# Its update after every frame is model.truncation=1 model.batch_size=1, which takes far longer.
defaults:
  - override /augment: none
  - override /model: lstm
  - override /protocol: holdout

prepare:
  voiced_parts: true

frontend:
  sample_rate: 8000
  hop: 0.005

model:
  averaging: 0.0
  stacking: 1
  projection: 0
  layers: 1
  bidirectional: false
  pooling: answers
  cell: paper
  gate_gain: 3.0
  gate_bias_step: 0.5
  learning_rate: 0.003
  weight_decay: 0.0
  batch_size: 32
  label_smoothing: 0.0
  dropout: 0.0
  truncation: 10
  crop: null
  voice_noise: 0.0
  offset_noise: 0.0
  scale_noise: 0.0
