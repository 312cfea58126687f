defaults:
  - shared/corpus
  - shared/pipeline
  - _self_
  - data: demo
  - frontend: acoustic
  - model: meslin
  - target: classes
  - augment: standard
  - protocol: speakers
  - optimizer: adamw
  - callbacks: null
  - logger: tensorboard
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

start_from: null # a saved model to improve with these data; it brings its own preparation, front end and encoder
adapt: none # speakers: centre each speaker on their own unlabelled audio, which assumes that each shows several emotions
report:
  by: null # other columns of the data to give the score by, such as [sex,age]; null: sex, where it is known
callbacks: {} # add one with '+callbacks.NAME={_target_:CLASS}'

# The rest applies where something learns by gradients.
batch_size: null # utterances a step, over all devices; null: model.batch_size, or 32
frontend_learning_rate: 5.0e-5 # of a pretrained encoder's trainable layers; optimizer.lr is the model's
scheduler: null # a torch scheduler's `_target_` entry, stepped every epoch; null: a warm-up, then a cosine
trainer:
  max_epochs: 40
  precision: null # null: mixed on a GPU, 32 on a CPU
