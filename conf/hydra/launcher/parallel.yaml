# A sweep's jobs side by side on this machine. It needs the `sweep` extra.
defaults:
  - joblib

n_jobs: 2 # at once; each gets an equal share of the cores
batch_size: 1
