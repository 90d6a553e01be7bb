# @package _global_
# Ablation: without Pan et al.'s similarity and repulsion.
defaults:
  - context_adapted
  - _self_

model:
  settings:
    paper_pairwise: false
