# @package _global_
# The shipped word CRF, from random weights. The rest of context_crf stays as shipped.
defaults:
  - override /model: context_crf
  - override /data: mixture

init: context_crf

model:
  training:
    epochs: 0
    keep: last
    words: {images: 1200, from_scratch: true}
    scenes:
      fonts: ${data_root}/fonts
      backgrounds: ${data_root}/backgrounds
      words: ${data_root}/words.txt
      style: {documents: 0.6, curved: 0.1, spaced: 0.12, turned: 0.15, screened: true}
