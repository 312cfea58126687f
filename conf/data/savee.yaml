# SAVEE: English, 4 speakers, 7 emotions. On registration.
defaults:
  - shared/labels@_here_
  - _self_

kind: savee
path: null
