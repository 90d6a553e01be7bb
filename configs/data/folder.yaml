# Your own images, with labels as in docs/data.md. A quarter is held back for validation.
name: folder
root: ???
batch_size: 4
workers: 0
