# @package _global_
# The shipped swt_crf: swt_paper with the learned unary, and more images for it.
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

seed: 1  # the best of 0, 1 and 2 on the validation photographs

model:
  training:
    supplements:
      sets: [au_mstr, born_digital]
      rendered_scenes: 200
      scenes:
        fonts: ${data_root}/fonts
        backgrounds: ${data_root}/backgrounds
    recogniser:
      glyphs: ${data_root}/chars74k
