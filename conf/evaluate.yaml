defaults:
  - shared/corpus
  - _self_
  - data: demo # only for --help and --cfg: the command asks for data
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model_path: ??? # the command's MODEL
adapt: none # speakers: centre each speaker on their own unlabelled audio, which assumes that each shows several emotions
report:
  by: null # other columns of the data to give the score by, such as [sex,age]; null: sex, where it is known
