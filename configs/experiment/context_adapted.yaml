# @package _global_
# The ablations' control: the shipped model trains for 200 more steps, on its fixed network.
defaults:
  - context_crf
  - _self_

init: context_crf
model:
  training:
    network: {steps: 0}
    reader: {steps: 0}
    words: {images: 0}
    strokes: {steps: 0}
    epochs: 1
    steps_per_epoch: 200
