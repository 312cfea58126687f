checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  dirpath: "{run}/checkpoints/{fit}"
  monitor: validation/uar
  mode: max
