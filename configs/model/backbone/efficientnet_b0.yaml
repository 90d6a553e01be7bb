# @package model
defaults:
  - _torchvision

settings:
  network:
    encoder: efficientnet_b0
