# @package _global_
# The shipped superpixel_crf: "Full-CRF" of Cho et al.
defaults:
  - override /model: superpixel_crf
  - override /data: icdar2013

model:
  training:
    context:
      refit: true
