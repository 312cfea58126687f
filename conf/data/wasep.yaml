# WaSeP: German, 2 speakers, 6 emotions. It has no published layout: arrange it as <speaker>/<label>/.
defaults:
  - shared/labels@_here_
  - _self_

kind: wasep
path: null
layout: null # see data=folder
