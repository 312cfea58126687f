# @package _global_
# The ready model. docs/general.md has the command, which adds the corpora.
defaults:
  - override /frontend: whisper
  - override /protocol: corpora # so the confidence is calibrated on corpora that training has not heard

data:
  keep: [anger, happiness, neutral, sadness]

frontend:
  name: openai/whisper-small
  revision: 973afd24965f72e36ca33b3055d56a652f456b4d
  layers: [3, 4, 5, 6, 7]

model:
  pooling: mean # the deviations over time do not carry over to other corpora
  shrinkage: 0.3
  copy_emphasis: 1.0
