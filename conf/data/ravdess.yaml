# RAVDESS speech: English, 24 speakers, 8 emotions. CC BY-NC-SA 4.0.
defaults:
  - shared/labels@_here_
  - _self_

kind: ravdess
path: null # null downloads 208 MB into cache_dir
