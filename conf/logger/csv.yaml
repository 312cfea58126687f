csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: "{run}"
  name: csv
  version: "{fit}"
