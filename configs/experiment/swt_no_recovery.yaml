# @package _global_
# Pan et al., "baseline + CRF".
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

model:
  settings:
    unary_units: 0
    rounds: 1
    bar_filter: false
