# @package _global_
# What every verb that reads a corpus takes.
seed: 0
skip_bad_files: false # true: go on without files that are missing, unreadable, silent, too short, too long or unlabelled
cache_dir: null # downloads and encoded utterances; null: the user's cache folder
cache_gigabytes: 20 # encoded utterances past this are evicted, least recently used first; 0: no cache
batch_seconds: null # of audio in a batch while encoding; null: what suits the device, the front end and the model

# Lightning's Trainer. Add any other of its arguments with +trainer.NAME=VALUE.
trainer:
  accelerator: auto # cuda where there is one, otherwise cpu
  devices: 1 # on each machine, with one process for each; auto: every GPU
  num_nodes: 1 # machines; with more than one, torchrun or srun starts the processes

hydra:
  output_subdir: null # settings.json records the run
  job:
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}_sweep
    subdir: ${job_name:} # the job's number and its swept settings
  callbacks:
    sweep:
      _target_: emotion.cli.sweep.Sweep
  help:
    template: |
      GROUP=OPTION chooses a config, KEY=VALUE changes a setting, and -m sweeps over comma-separated values.
      --cfg job prints the settings without running, and --config-dir DIR adds configs of your own.

      Settings:

      $CONFIG
