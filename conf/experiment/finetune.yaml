# @package _global_
# Trains a pretrained encoder together with the head, which starts from MESLiN's closed-form solution.
defaults:
  - override /frontend: whisper

frontend:
  trainable_layers: all

batch_size: 8
trainer:
  max_epochs: 6
  accumulate_grad_batches: 2
  gradient_clip_val: 1.0
