defaults:
  - optimizer: adam
  - scheduler: linear
  - model: swt_crf  # context_crf chooses its own optimizer and scheduler
  - data: rendered
  - trainer: default
  - logger: default
  - callbacks: default
  - _self_
  - experiment: null
  - program

seed: 0
run_dir: runs/${model.name}_${now:%Y-%m-%d_%H-%M-%S}
init: null    # a shipped model's name or a checkpoint, to start from its weights
resume: null  # a run's last.ckpt, to go on with that run

trainer:
  max_epochs: ${model.training.epochs}
  gradient_clip_val: ${model.training.gradient_clip}
  log_every_n_steps: 1
