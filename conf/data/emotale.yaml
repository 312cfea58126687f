# EmoTale: Danish and English, 18 speakers, 5 emotions. It grants no licence: use it only to measure.
defaults:
  - shared/labels
  - _self_

kind: emotale
path: null
