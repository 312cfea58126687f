# @package _global_
# The cochlear paper's LSTM on the 64 channels of the cochleagram.
defaults:
  - /shared/paper_lstm
  - override /frontend: lyon

frontend:
  bands: null

model:
  units: 350

trainer:
  max_epochs: 18
