# TESS: English, 2 speakers, 7 emotions. Non-commercial.
defaults:
  - shared/labels@_here_
  - _self_

kind: tess
path: null
