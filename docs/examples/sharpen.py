"""A frozen detector as a loss: a small network learns to make blurred text look like text."""

from typing import Any

import pytorch_lightning as pl
import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor, nn

import scenetext_torch
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style


class Sharpener(pl.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        # Its batch norm stays fixed when Lightning calls .train() on this module.
        self.detector = scenetext_torch.load().requires_grad_(False)
        self.filter = nn.Conv2d(3, 3, 7, padding=3, padding_mode="replicate", groups=3, bias=False)
        nn.init.zeros_(self.filter.weight)

    def forward(self, blurred: Tensor) -> Tensor:
        detail = blurred - gaussian_blur2d(blurred, 9, (2, 2))
        return (blurred + self.filter(detail)).clamp(0, 1)

    def training_step(self, sharp: Tensor) -> Tensor:
        with torch.no_grad():
            wanted = self.detector(sharp).stroke_logits.sigmoid()
        # text_map is differentiable too, but stroke_logits also pulls where nothing is found yet.
        found = self.detector(self(gaussian_blur2d(sharp, 9, (1.6, 1.6)))).stroke_logits
        return nn.functional.binary_cross_entropy_with_logits(found, wanted)

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.filter.parameters(), 0.02)


def main(epochs: int = 6) -> Sharpener:
    scenes = RenderedScenes(Renderer(Style(96, 160, 18, 30)), "sharpen", 2)
    images = torch.stack([scene.image for scene in scenes]) / 255
    model = Sharpener().train()
    print(f"loss before {model.training_step(images).item():.4f}")
    trainer = pl.Trainer(max_epochs=epochs, devices=1, logger=False, enable_checkpointing=False)
    trainer.fit(model, torch.utils.data.DataLoader(images, batch_size=2))
    print(f"loss after {model.training_step(images).item():.4f}")
    return model


if __name__ == "__main__":
    main()
