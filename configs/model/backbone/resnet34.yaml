# @package model
defaults:
  - _torchvision

settings:
  network:
    encoder: resnet34
