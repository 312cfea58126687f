# EmoTale: Danish and English, 18 speakers, 5 emotions. It grants no licence: use it only to measure.
defaults:
  - shared/labels@_here_
  - _self_

kind: emotale
path: null
labels: intended # the emotion that was acted; voted: the commonest of three raters' categories
columns:
  ratings: null # some of [arousal,valence,dominance]; null: all
