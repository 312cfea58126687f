# @package _global_
# The MESLiN paper's structure and protocol. Its ascent climbs the logarithm of the likelihood, at larger rates,
# since as printed it moves no parameter: experiment=paper_meslin_literal shows that.
defaults:
  - override /augment: none
  - override /frontend: rasta_plp
  - override /model: meslin
  - override /protocol: kfold

frontend:
  order: 20
  stream_width: null

model:
  units: 100
  connectivity: 0.1
  spectral_radius: 1.0
  leak_rates: [1.0]
  bidirectional: false
  bias_scale: 0.0
  pooling: last
  washout: 5
  random_start: true
  reservoir_per_class: true
  kernels: 3
  covariance: diagonal
  shrinkage: 0.6
  training: ascent
  epochs: 20
  objective: log_likelihood
  mixing_rate: 1.0e-2
  mean_rate: 1.0e-3
  deviation_rate: 1.0e-4
