"""Pictures of a model's results on a few held-back images."""

from typing import Any

import numpy as np
import pytorch_lightning as pl
from PIL import Image
from pytorch_lightning.loggers import TensorBoardLogger

_COUNT = 4
_LOGGED_TIMES = 5
_LOGGED_SIDE = 640


def sample_pictures(task: Any) -> dict[str, Image.Image]:
    samples = task.data.part("validation")
    drawn = {f"held_back_{k}": task.draw(samples[k]) for k in range(min(_COUNT, len(samples)))}
    return {name: picture for name, picture in drawn.items() if picture is not None}


class LogPictures(pl.Callback):
    """Sends them to TensorBoard, about five times in a run."""

    def on_validation_end(self, trainer: pl.Trainer, task: pl.LightningModule) -> None:
        every = max(1, (trainer.max_epochs or 0) // _LOGGED_TIMES)
        if (trainer.current_epoch + 1) % every or not trainer.is_global_zero:
            return
        (board,) = (log for log in trainer.loggers if isinstance(log, TensorBoardLogger))
        for name, picture in sample_pictures(task).items():
            picture.thumbnail((_LOGGED_SIDE, _LOGGED_SIDE))
            pixels = np.asarray(picture)
            board.experiment.add_image(name, pixels, trainer.global_step, dataformats="HWC")
