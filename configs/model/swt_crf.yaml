name: swt_crf
settings:  # of SwtSettings; add any other with +model.settings.NAME=VALUE
  inference: {iterations: 20, damping: 0.5, temperature: 0}
  support_rule: true
  rounds: 2
  bar_filter: true
training:
  loss: marginal   # or likelihood
  text_weight: 3   # in the marginal loss: one missed letter breaks a word
  propagation: {iterations: 10, damping: 0.5}
  epochs: 10
  batch_size: 16
  learning_rate: 0.08
  gradient_clip: 1
  recover_every: 3  # epochs
  recogniser:
    glyphs: null    # the Chars74K folder, to refit it; null takes the shipped one
    trees: 32
    dimensions: 96
