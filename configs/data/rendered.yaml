_target_: scenetext_torch.training.datamodule.RenderedDataModule
name: rendered
root: null  # only so that resume= can be given the root of its own run's data
training_scenes: 96
validation_scenes: 32
test_scenes: 100
fonts: null        # a folder of fonts, beside the bundled ones
backgrounds: null  # a folder of photographs without text
words: null        # a UTF-8 word list
alphabet: null     # the characters to draw; null is English
style:
  height: 384
  width: 512
  smallest: 16     # font sizes, in pixels
  largest: 90
  blocks: 4
  turned: 0        # the share of blocks at any angle
batch_size: 4
workers: 0
