# IEMOCAP: English, 10 speakers in 5 sessions. On application.
defaults:
  - shared/labels@_here_
  - _self_

kind: iemocap
path: null
four_classes: true # anger, happiness with excitement, neutral and sadness; false keeps every agreed label
columns:
  ratings: null # some of [valence,arousal,dominance]; null: all
