early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: validation/{score} # uar, or ccc for ratings
  mode: max
  patience: 10
