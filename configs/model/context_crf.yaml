name: context_crf
added_characters: ""  # for the reader, after those of the alphabet
settings:  # of ContextSettings; add any other with +model.settings.NAME=VALUE
  alphabet: null  # the reader's; null keeps that of init, or the shipped one
  paper_pairwise: true
  learned_pairwise: true
  scales: {second_look: true}
training:
  loss: marginal  # or likelihood
  text_weight: 1
  auxiliary_weight: 1  # of the losses on the maps, the letters and the links
  propagation: {iterations: 8, damping: 0.4}
  epochs: 4
  fixed_network_epochs: 0  # before the network joins in
  steps_per_epoch: 100
  batch_size: 4  # crops in a step, beside one whole photograph
  learning_rate: 0.001
  network_learning_rate: 0.0003
  gradient_clip: 5
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  network:  # the first phase, in which the network learns alone
    steps: 0  # 0 takes the shipped network and recogniser
    batch_size: 8
    learning_rate: 0.004
  reader:  # it learns alone too
    steps: 0  # 0 takes the shipped reader
    batch_size: 20  # draws of about three words each
    learning_rate: 0.004
    style:
      height: 128
      width: 320
      smallest: 13
      largest: 56
      blur: 0.065
      blocks: 2
      squeezed: 0.12
      stacked: 0.05
      other_scripts: 0.04
      cropped: true
  fine_tuning:  # with init, on any data but the mixture
    anchor_weight: 5  # holds the network's maps of rendered crops to what they were
    slowing: 0.25  # times learning_rate
    refitting: 0.7  # how far the confidence moves towards its fit on the held-back images
  scenes:  # the rendered crops, as in data/rendered.yaml
    fonts: null
    backgrounds: null
    words: null
    style:
      height: 256  # both multiples of 32
      width: 256
      smallest: 4
      largest: 230
      blocks: 4
      turned: 0.35
      squeezed: 0.15
      stacked: 0.03
      other_scripts: 0.07
      cropped: true
