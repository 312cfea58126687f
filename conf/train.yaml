defaults:
  - shared/corpus
  - shared/pipeline
  - _self_
  - data: demo
  - frontend: acoustic
  - model: meslin
  - protocol: speakers
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

augment:
  # Training also sees a copy of each utterance at each of these speeds. null: [0.9, 1.1] for the LSTM, otherwise none.
  speeds: null

trainer:
  max_epochs: 40 # this and the next apply to models that learn by gradient descent
  precision: null # null: mixed on a GPU, 32 on a CPU
