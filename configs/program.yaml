# What train.yaml and evaluate.yaml share.
defaults:
  - _self_
  - override /hydra/job_logging: stdout

data_root: data  # holds one folder for each data set
potentials: {}   # your own, as +potentials.NAME._target_=MODULE.CLASS

hydra:
  output_subdir: null
  run:
    dir: .  # the programs make run_dir themselves, once they have something to put in it
  sweep:
    dir: ${run_dir}
    subdir: ${hydra.job.num}
