# @package _global_
# A larger reader, from random weights. The rest of context_crf stays as shipped.
defaults:
  - override /model: context_crf
  - override /data: mixture

init: context_crf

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
  training:
    epochs: 0
    keep: last
    reader:
      from_scratch: true
      compile: true
      steps: 16000
      batch_size: 96
      language_samples: 6000
    words: {images: 1200}
    scenes:
      fonts: ${data_root}/fonts
      backgrounds: ${data_root}/backgrounds
      words: ${data_root}/words.txt
      style: {documents: 0.6, curved: 0.1, spaced: 0.12, turned: 0.15, screened: true}

scheduler:
  decay_share: 0.5
