# Arguments of pytorch_lightning.Trainer. Add any other with +trainer.NAME=VALUE.
accelerator: cpu
devices: 1
enable_progress_bar: true
