defaults:
  - _self_
  - backbone: small
  - override /optimizer@_global_.optimizer: muon
  - override /scheduler@_global_.scheduler: warmup_stable_decay

_target_: scenetext_torch.training.context_task.ContextTask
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
  loss_weights:
    strokes: 1  # the dense maps
    kernel: 1
    centres: 0.7
    small: 0.3
    pose: 0.7
    agreement: 1  # between the maps of shifted copies, while the network learns alone
    letters: 1  # the recogniser
    clutter: 0.5
    upside_down: 0.5
    word_links: 1
    line_links: 0.25
    words: 0.05  # the word CRF, on the whole photograph
  turned_share: 0.25  # of the candidates, which the recogniser sees upside down
  propagation: {iterations: 8, damping: 0.4}
  epochs: 4
  fixed_network_epochs: 0  # before the network joins in
  steps_per_epoch: 100
  batch_size: 4  # crops in a step, beside one whole photograph
  learning_rate: 0.001
  network_learning_rate: 0.0003
  crf_rate_factor: 5  # the CRFs' own weights are few and of size 1, so they take longer steps
  gradient_clip: 5
  keep: best  # or last: the checkpoint that weights.pt and metrics.json are made from
  pretrained_encoder: false  # true starts a torchvision backbone from its ImageNet weights
  network:  # the first phase, in which the network learns alone
    steps: 0  # 0 takes the shipped network and recogniser
    batch_size: 8
    learning_rate: 0.004
    averaged_steps: 1  # the result is the moving average of about this many steps
    echoes: 1  # times that each batch is used; more keep a GPU busy
    echo_lag: 50  # fresh batches between those times; all of them wait in the device's memory
    compile: false  # torch.compile saves a tenth of the time, and needs a C++ compiler
  reader:  # it learns alone too
    steps: 0  # 0 takes the shipped reader
    batch_size: 64  # about this many words and lines
    learning_rate: 0.003
    averaged_steps: 500
    echoes: 1
    echo_lag: 100
    compile: false  # here it saves a third
    from_scratch: false  # true starts from random weights, even with init
    loss_weights: {spelling: 1, boxes: 1, kind: 2}
    turned_share: 0.05
    rendered:  # the odds of each kind of line
      sign: 52
      prose: 16
      receipt: 7
      code: 8
      rare: 8  # signs and accented letters
      display: 2
      foreign: 4
      clutter: 3
    language_samples: 0  # rendered lines to refit the language model and confidences on; 0 keeps them
    languages:  # their odds; the words are wordfreq's, and `sh` has Croatian
      {en: 68, de: 3, fr: 3, es: 2.5, it: 2, pt: 2, nl: 1, pl: 2.5, cs: 2, sk: 1.5, sl: 0.5, sh: 1,
       hu: 1.5, ro: 1.5, sv: 1, da: 1, fi: 1, lt: 1.5, lv: 1.5, tr: 2}
  words:  # last of all, the word CRF alone is fitted to the weights that the run keeps
    images: 0  # whose rival words it learns from; 0 leaves it as the epochs left it
    rendered_share: 0.25
    steps: 2400
    batch_size: 16
    learning_rate: 0.004
    weight_decay: 0.05
    noise: 0.08  # added to the cues
    from_scratch: false
  strokes:  # so is the superpixel CRF, to the words that have stroke masks
    steps: 0  # 0 leaves it as the epochs left it
    rendered_scenes: 60  # two words of each join them, since photographs have no flat colour
    batch_size: 4
    learning_rate: 0.1
  fine_tuning:  # with init, on any data but the mixture
    anchor_weight: 5  # holds the maps and the words of rendered crops to what they were
    slowing: 0.25  # times learning_rate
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
