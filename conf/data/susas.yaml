# @package _global_
# SUSAS: English words under stress, 9 speakers. LDC99S78.
defaults:
  - shared/labels
  - _self_

data:
  kind: susas
  path: null
  conditions: [angry, clear, cond70, loud, soft]

prepare:
  level: false # level is what tells loud from soft
