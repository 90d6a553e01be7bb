# @package model
# What the torchvision backbones share. The first run downloads their ImageNet weights.
settings:
  network:
    widths: [32, 48, 64, 96, 160]  # of the decoder
training:
  pretrained_encoder: true
  network:
    steps: 24000
    learning_rate: 0.001
