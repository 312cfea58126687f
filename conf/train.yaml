defaults:
  - shared/corpus
  - shared/pipeline
  - _self_
  - data: demo
  - frontend: acoustic
  - model: meslin
  - augment: standard
  - protocol: speakers
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

trainer:
  max_epochs: 40 # this and the next apply to models that learn by gradient descent
  precision: null # null: mixed on a GPU, 32 on a CPU
