# For context_crf: every real training set, each in its own folder below the root.
_target_: scenetext_torch.training.datamodule.MixtureDataModule
name: mixture
root: ${data_root}
shares:  # of the training crops; the rest are rendered
  icdar2003: 0.09
  icdar2013: 0.08
  au_mstr: 0.04
  icdar2015: 0.08
  born_digital: 0.05
  sroie: 0.03
word_shares:  # of the reader's samples
  iiit5k: 0.018
  icdar2015_crops: 0.018
  icdar2015: 0.01
  icdar2003: 0.005
  icdar2013: 0.002
  born_digital: 0.008
  sroie: 0.02
validate_on: [icdar2003, au_mstr, icdar2015, born_digital]
read_on: [icdar2003, svt, icdar2015, icdar2015_crops, born_digital, sroie, iiit5k]  # the reader's
folders:  # where they differ from a set's name; those after the first may be absent
  icdar2015: [icdar2015, more/icdar2015]
  born_digital: [born_digital, more/born_digital]
  icdar2015_crops: [crops/icdar2015]
  svt: [crops/svt]
  sroie: [receipts]
batch_size: 4
workers: 0
