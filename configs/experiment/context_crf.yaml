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
      steps: 24000
    reader:
      steps: 35000
    words: {images: 1200}
    keep: last  # validation F moves more by chance than from one epoch to the next
    epochs: 5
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
