"""Lightning's trainer, with checkpoints that are safe to write and to read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.plugins.io import TorchCheckpointIO

from scenetext_torch.errors import InputError
from scenetext_torch.files import replacing


class _CheckpointFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        with replacing(Path(path)) as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, map_location="cpu", weights_only=True)


def make_trainer(config: Mapping[str, Any], **fixed: Any) -> pl.Trainer:
    """`config` holds a user's arguments for `pl.Trainer`."""
    try:
        return pl.Trainer(
            **{**config, **fixed},
            plugins=[_CheckpointFiles()],
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"the trainer's settings cannot be used: {error}") from error
