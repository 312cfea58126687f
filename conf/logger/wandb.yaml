# Weights & Biases, with one of its runs for each fit. Needs the wandb extra.
wandb:
  _target_: lightning.pytorch.loggers.WandbLogger
  offline: true # nothing leaves the machine until `wandb sync`; false: send as it runs
  project: emotion
  save_dir: "{run}"
  group: "{run_name}"
  name: "{run_name} {fit}"
