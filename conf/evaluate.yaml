defaults:
  - shared/corpus
  - _self_
  - data: demo
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model_path: ??? # the command's MODEL
