# @package _global_
# The shipped word CRF, from random weights. The rest of context_crf stays as shipped.
defaults:
  - context_crf
  - _self_

init: context_crf
model:
  training:
    network: {steps: 0}
    reader: {steps: 0}
    strokes: {steps: 0}
    epochs: 0
