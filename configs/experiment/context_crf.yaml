# @package _global_
# The shipped context_crf, from random weights.
defaults:
  - override /model: context_crf
  - override /data: mixture

data:
  workers: 1

model:
  training:
    network:
      steps: 40000
      averaged_steps: 300
      echoes: 2
      compile: true
    reader:
      steps: 16000
      batch_size: 96
      compile: true
      language_samples: 6000
    words: {images: 1400, rendered_share: 0.43, from_scratch: true}
    strokes: {steps: 800}
    keep: last  # validation F moves more by chance than from one epoch to the next
    epochs: 8
    fixed_network_epochs: 1
    steps_per_epoch: 360
    batch_size: 6
    learning_rate: 0.003
    network_learning_rate: 0.0006
    scenes:
      fonts: ${data_root}/fonts
      backgrounds: ${data_root}/backgrounds
      words: ${data_root}/words.txt
      style: {documents: 0.35, curved: 0.15, spaced: 0.06, screened: true}

scheduler:
  decay_share: 0.5
