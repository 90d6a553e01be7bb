# @package _global_
# context_crf without its word CRF: the same hypotheses and cues, refitted for a greedy choice.
defaults:
  - context_words

model:
  settings:
    words: {inference: {iterations: 0}}
