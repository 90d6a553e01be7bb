defaults:
  - data: rendered
  - trainer: default
  - _self_
  - program

callbacks: {}  # your own, as +callbacks.NAME._target_=MODULE.CLASS
checkpoint: context_crf  # a shipped model's name, or a path
split: test          # or validation, or training
read: true           # false scores detection alone
processes_per_device: 1  # one cannot keep a large GPU busy
run_dir: runs/evaluation_${now:%Y-%m-%d_%H-%M-%S}
