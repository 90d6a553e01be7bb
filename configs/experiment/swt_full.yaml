# @package _global_
# Pan et al., "full": the CRF and recovery.
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

model:
  settings:
    unary_units: 0
    bar_filter: false
