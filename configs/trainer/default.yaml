# Add any other argument with +trainer.NAME=VALUE.
_target_: pytorch_lightning.Trainer
accelerator: null  # a CUDA device if there is one, and otherwise the cpu
devices: 1
enable_progress_bar: true
enable_model_summary: false
num_sanity_val_steps: 0
