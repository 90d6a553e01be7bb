"""Cho et al.'s rule for when to stop."""

import pytorch_lightning as pl
import torch
from torch import Tensor


class StopOnSmallGradient(pl.Callback):
    """Stops once no entry of an epoch's mean gradient reaches `tolerance`.

    Under the likelihood, an entry is a feature's observed value less its expected one.
    """

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._gradients: list[Tensor] = []

    def on_after_backward(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        gradients = [weight.grad for weight in pl_module.parameters() if weight.grad is not None]
        self._gradients.append(torch.cat([gradient.flatten() for gradient in gradients]))

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._gradients:
            largest = torch.stack(self._gradients).mean(0).abs().max()
            pl_module.log("largest_gradient", largest)
            trainer.should_stop |= bool(largest < self.tolerance)
        self._gradients.clear()
