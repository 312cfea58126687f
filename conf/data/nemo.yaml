# nEMO: Polish, 9 speakers, 6 emotions. CC BY-NC-SA 4.0.
defaults:
  - shared/labels@_here_
  - _self_

kind: nemo
path: null
