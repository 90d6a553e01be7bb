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
  epochs: 4
  batch_size: 4
  learning_rate: 0.05
  gradient_clip: 1
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  recover_every: 2  # epochs
  unary:  # the learned term on the HOG
    rate_factor: 0.08  # times learning_rate
    weight_decay: 0.015
    dropout: 0.2
    own_loss_weight: 0.5  # of the cross-entropy before propagation
  decisions:
    characterness: [-4, -3, -2, -1, 0]  # the values of τ to try, as log-odds
    break_units: 16  # of the perceptron that breaks words
    l2: 0.001
  supplements:  # further images, from which only the weights learn
    sets: []  # public sets, each in the folder of its name below the root
    root: ${data_root}
    rendered_scenes: 0
    scenes:
      fonts: null
      backgrounds: null
      words: null
      style: {height: 384, width: 512, smallest: 12, largest: 140, blocks: 4, turned: 0}
  recogniser:
    glyphs: null    # the Chars74K folder, to refit it; null takes the shipped one
    trees: 32
    dimensions: 96
