# @package _global_
# Pan et al., "baseline": recognition alone decides. Grouping needs the similarity, so the
# weights are still learned through the CRF.
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

model:
  settings:
    unary_units: 0
    inference: {iterations: 0}
    support_rule: false
    rounds: 1
    bar_filter: false
