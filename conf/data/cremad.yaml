# CREMA-D: English, 91 speakers, 6 emotions. ODbL.
defaults:
  - shared/labels@_here_
  - _self_

kind: cremad
path: null
labels: intended # the emotion that was acted; voted: the commonest choice of the listeners who heard only the voice
