# @package _global_
# The shipped swt_crf, and the last row of Pan et al.'s table: "full + filter".
defaults:
  - override /model: swt_crf
  - override /data: icdar2003

model:
  training:
    recogniser:
      glyphs: ${data_root}/chars74k
