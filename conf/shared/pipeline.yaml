# @package _global_
prepare:
  level: true # trim silent ends and remove the gain; switch it off where the level is the signal
  voiced_parts: false # answer for each voiced part, and average the answers
