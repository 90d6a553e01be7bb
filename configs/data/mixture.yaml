# For context_crf: every real training set, each in its own folder below the root.
_target_: scenetext_torch.training.datamodule.MixtureDataModule
name: mixture
root: ${data_root}
shares:  # of the training crops; the rest are rendered
  icdar2003: 0.13
  icdar2013: 0.12
  au_mstr: 0.07
  icdar2015: 0.05
  born_digital: 0.04
word_shares:  # of the reader's draws
  iiit5k: 0.1
  icdar2003: 0.022
  icdar2013: 0.01
  icdar2015: 0.008
  born_digital: 0.01
validate_on: [icdar2003, au_mstr, icdar2015, born_digital]
batch_size: 4
workers: 0
