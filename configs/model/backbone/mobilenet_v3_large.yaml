# @package model
defaults:
  - _torchvision

settings:
  network:
    encoder: mobilenet_v3_large
