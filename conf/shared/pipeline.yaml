# @package _global_
prepare:
  level: true # remove clicks, pauses, quiet or noisy ends, and the gain; switch it off where the level is the signal
  voiced_parts: false # answer for each voiced part, and average the answers
