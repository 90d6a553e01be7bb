# @package _global_
# A reader for other characters. The rest of context_crf stays as shipped.
defaults:
  - override /model: context_crf

init: context_crf
alphabet: null  # null keeps the present one
added: ""       # characters beside those
fonts: null     # a folder
words: null     # a UTF-8 word list
backgrounds: null

model:
  added_characters: ${added}
  settings:
    alphabet: ${alphabet}
  training:
    epochs: 0
    reader:
      steps: 1200
      learning_rate: 0.002
      averaged_steps: 50
      language_samples: 2000
    scenes:
      fonts: ${fonts}
      words: ${words}
      backgrounds: ${backgrounds}

data:
  workers: 1
  fonts: ${fonts}
  words: ${words}
  backgrounds: ${backgrounds}
