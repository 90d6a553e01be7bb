_target_: scenetext_torch.training.superpixel_task.SuperpixelTask
name: superpixel_crf
settings:  # of ExtractorSettings; add any other with +model.settings.NAME=VALUE
  unary: [colour, context, contrast, bias]
  pairwise: [colour, edge, stroke_width, context]
training:
  loss: soft_f  # or marginal, or likelihood as in experiment=superpixel_likelihood
  propagation: {iterations: 8, damping: 0.3}
  epochs: 5
  batch_size: 4
  learning_rate: 0.3
  gradient_clip: null
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  gradient_tolerance: null  # the paper's rule for stopping, which suits the likelihood
  l2: 1.0e-5
  context:
    refit: false    # false takes the shipped AdaBoost classifiers
    stumps: 80
    pixels: 40000
