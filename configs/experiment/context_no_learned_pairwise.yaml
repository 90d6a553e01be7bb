# @package _global_
# Ablation: without the learned pairwise terms.
# The shipped model adapts to the loss for 200 steps, on its fixed network.
defaults:
  - context_crf
  - _self_

init: context_crf
model:
  settings:
    learned_pairwise: false
  training:
    network: {steps: 0}
    reader: {steps: 0}
    epochs: 1
    steps_per_epoch: 200
