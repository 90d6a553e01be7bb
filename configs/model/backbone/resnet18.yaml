# @package model
defaults:
  - _torchvision

settings:
  network:
    encoder: resnet18
