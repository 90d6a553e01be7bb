# @package _global_
# Without the pairwise terms.
defaults:
  - override /model: superpixel_crf
  - override /data: icdar2013

model:
  settings:
    pairwise: []
