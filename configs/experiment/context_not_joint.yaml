# @package _global_
# Ablation: the network learns alone, and stays fixed while the rest learns.
defaults:
  - context_crf
  - _self_

model:
  training:
    reader: {steps: 0}
    epochs: 2
    fixed_network_epochs: 2
