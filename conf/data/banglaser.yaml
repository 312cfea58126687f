# BanglaSER: Bangla, 34 speakers, 5 emotions. CC BY 4.0.
defaults:
  - shared/labels@_here_
  - _self_

kind: banglaser
path: null
