early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: validation/uar
  mode: max
  patience: 10
