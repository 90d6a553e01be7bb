# Your own images, with a gt_NAME.txt for each. A quarter is held back for validation.
name: folder
root: ???
batch_size: 4
workers: 0
