_target_: scenetext_torch.training.swt_task.SwtTask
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
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  recover_every: 3  # epochs
  thresholds:
    recall_weight: 4  # β² of the F that τ maximises: a false letter seldom breaks a word
    link_odds: 0.4    # one false link spoils a line, while other links make up for a missed one
    break_odds: 2     # a missed break spoils two words, and a false one spoils one
  recogniser:
    glyphs: null    # the Chars74K folder, to refit it; null takes the shipped one
    trees: 32
    dimensions: 96
