# @package _global_
# Ablation: without the second look at small text.
defaults:
  - context_adapted
  - _self_

model:
  settings:
    scales: {second_look: false}
