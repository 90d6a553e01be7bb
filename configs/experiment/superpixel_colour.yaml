# @package _global_
# Cho et al., "Color-CRF": colour alone in the energy.
defaults:
  - override /model: superpixel_crf
  - override /data: icdar2013

model:
  settings:
    unary: [colour, bias]
    pairwise: [colour]
