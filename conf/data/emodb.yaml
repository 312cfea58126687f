# Berlin EmoDB: German, 10 speakers, 7 emotions. CC BY 4.0.
defaults:
  - shared/labels@_here_
  - _self_

kind: emodb
path: null # null downloads 40 MB into cache_dir
