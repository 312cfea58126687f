# A generated corpus of four emotions. Its scores say nothing about real speech.
defaults:
  - shared/labels@_here_
  - _self_

kind: demo
path: null # not used: see data=folder
speakers: 6
clips: 5 # for each speaker and emotion
seconds: 1.5 # clips last up to a third more or less
seed: 0
