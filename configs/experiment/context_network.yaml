# @package _global_
# A new network, and the recogniser and CRFs on it. The reader stays as shipped.
defaults:
  - context_crf
  - _self_

model:
  training:
    network:
      steps: 40000
      averaged_steps: 300
      echoes: 2
      compile: true
    reader: {steps: 0}

scheduler:
  decay_share: 0.5
