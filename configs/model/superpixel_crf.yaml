_target_: scenetext_torch.training.superpixel_task.SuperpixelTask
name: superpixel_crf
settings:  # of ExtractorSettings; add any other with +model.settings.NAME=VALUE
  unary: [colour, context]
  pairwise: [colour, edge, stroke_width, context]
training:
  loss: likelihood  # or marginal
  propagation: {iterations: 8, damping: 0.3}
  epochs: 6
  batch_size: 8
  learning_rate: 0.15
  gradient_clip: null
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  gradient_tolerance: 0.0005  # the paper's rule for stopping; null turns it off
  l2: 1.0e-5
  context:
    refit: false    # false takes the shipped AdaBoost classifiers
    stumps: 80
    pixels: 40000
