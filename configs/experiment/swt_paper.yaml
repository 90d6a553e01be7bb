# @package _global_
# Pan et al., "full + filter": the paper's unary alone.
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

model:
  settings:
    unary_units: 0
