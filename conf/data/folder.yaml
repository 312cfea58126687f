# Recordings or .npy sequences in <speaker>/<label>/ or <label>/.
defaults:
  - shared/labels@_here_
  - _self_

kind: folder
path: null
layout: null # what each level of folders means, as in label/speaker; _ passes over a level, none over all
name: null # what outputs call the data; null is the folder's name
