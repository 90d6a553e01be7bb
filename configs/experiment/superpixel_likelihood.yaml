# @package _global_
# Cho et al.'s own loss. Its gradient is right only where the messages have settled.
defaults:
  - override /model: superpixel_crf
  - override /data: icdar2013

model:
  training:
    loss: likelihood
    propagation: {iterations: 50, damping: 0.3, tolerance: 0.01}
    learning_rate: 0.1
    gradient_tolerance: 0.0005
