# @package _global_
# The next context_crf, from random weights: a longer-trained network, and a reader of whole lines.
defaults:
  - context_crf
  - _self_

model:
  settings:
    reader:
      stem: 32
      stages: [[64, 1], [96, 3], [192, 1]]
      width: 256
      dilations: [1, 2, 2, 1]
      frame_features: 128
      stretch: 1.25
      writes_unknown: true
    rereading: {first: {widening: 0.75}, framings: []}  # as good as two readings, in half the time
    words: {reread_odds: 1}
    extraction: {most_pixels: 60000}
  training:
    network:
      steps: 40000
      averaged_steps: 300
      echoes: 2
      compile: true
    reader:
      from_scratch: true
      compile: true
      steps: 16000
      batch_size: 96
      language_samples: 6000
    epochs: 8

scheduler:
  decay_share: 0.5
