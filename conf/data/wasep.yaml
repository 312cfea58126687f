# WaSeP: German, 2 speakers, 6 emotions. It has no published layout: arrange it as <speaker>/<label>/.
defaults:
  - shared/labels
  - _self_

kind: folder
path: null
layout: null # see data=folder
name: wasep
origin: WaSeP is available from the Leibniz Institute for Neurobiology. Arrange it as <speaker>/<label>/ or <label>/.
