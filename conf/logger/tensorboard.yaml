# {run} is the run's folder. {fit} is fold_00, fold_01, ... or final, and is empty for the run's result.
tensorboard:
  _target_: lightning.pytorch.loggers.TensorBoardLogger
  save_dir: "{run}"
  name: tensorboard
  version: "{fit}"
