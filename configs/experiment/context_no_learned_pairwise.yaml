# @package _global_
# Ablation: without the learned pairwise terms.
defaults:
  - context_adapted
  - _self_

model:
  settings:
    learned_pairwise: false
