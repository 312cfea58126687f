# @package _global_
# The MESLiN paper to the letter. It stays at chance.
defaults:
  - paper_meslin

model:
  objective: likelihood
  mixing_rate: 1.0e-6
  mean_rate: 1.0e-10
  deviation_rate: 1.0e-11
