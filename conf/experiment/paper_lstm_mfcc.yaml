# @package _global_
# The cochlear paper's LSTM on 24 MFCCs.
defaults:
  - /shared/paper_lstm
  - override /frontend: mfcc

frontend:
  paper_columns: true

model:
  units: 200

trainer:
  max_epochs: 24
