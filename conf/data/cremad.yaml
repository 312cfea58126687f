# CREMA-D: English, 91 speakers, 6 emotions. ODbL.
defaults:
  - shared/labels
  - _self_

kind: cremad
path: null
