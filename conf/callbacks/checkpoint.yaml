checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  dirpath: "{run}/checkpoints/{fit}"
  monitor: validation/{score} # uar, or ccc for ratings
  mode: max
