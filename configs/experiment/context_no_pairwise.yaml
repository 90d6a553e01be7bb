# @package _global_
# Ablation: without any pairwise term, so with no CRF.
defaults:
  - context_adapted
  - _self_

model:
  settings:
    paper_pairwise: false
    learned_pairwise: false
