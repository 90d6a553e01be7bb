"""A frozen reader as a loss: a small network learns to deblur words so that they can be read."""

from functools import cache

import numpy as np
import torch
from kornia.filters import gaussian_blur2d
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn

import scenetext_torch
from scenetext_torch.data.rendering.phrases import Phrases
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.typefaces import BUNDLED

HEIGHT, WIDTH = 32, 128
FONTS, font_of = sorted(BUNDLED.glob("*.?tf")), cache(ImageFont.truetype)


class Deblurrer(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, width, 8, 4, 2, padding_mode="replicate")
        self.body = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(6))
        self.last = nn.Sequential(nn.Conv2d(width, 3 * 16, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, blurred: Tensor) -> Tensor:
        features = self.first(8 * (blurred - blurred.mean((2, 3), keepdim=True)))
        for layer in self.body:
            features = features + layer(features.relu())
        return (blurred + self.last(features) / 8).clamp(0, 1)


def words(seed: str, count: int) -> tuple[Tensor, Tensor, list[list[tuple]], list[list[str]]]:
    """Sharp and blurred pictures of one word each, with each picture's boxes and texts."""
    rng, phrases, pictures, boxes, texts = Rng(seed), Phrases(), [], [], []
    while len(pictures) < count:
        (text,) = phrases.line(rng, 1, rng.choice([str.upper, str.lower, str.capitalize]))
        paper, font = rng.colour(), font_of(rng.choice(FONTS), rng.randint(18, 24))
        canvas = ImageDraw.Draw(
            picture := Image.new("RGB", (WIDTH, HEIGHT), tuple(map(int, paper)))
        )
        place = WIDTH / 2 + rng.randint(-4, 4), HEIGHT / 2 + rng.randint(-2, 2)
        canvas.text(place, text, tuple(map(int, rng.colour_against(paper, 90))), font, "mm")
        box = canvas.textbbox(place, text, font, "mm")
        if box[2] - box[0] < WIDTH - 10 and text.isalnum():
            pictures.append(np.asarray(picture))
            boxes.append([box])
            texts.append([text])
    sharp = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255
    sigma = torch.tensor([[rng.uniform(2.2, 3.2)] * 2 for _ in range(count)])
    noise = 0.02 * torch.from_numpy(rng.noise(*sharp.shape))
    return sharp, (gaussian_blur2d(sharp, 17, sigma) + noise).clamp(0, 1), boxes, texts


def train(reading_weight: float, steps: int = 3000, batch_size: int = 16) -> Deblurrer:
    """The reading loss joins in for the last third, once there are letters to improve."""
    torch.manual_seed(0)
    network, reader = Deblurrer(), scenetext_torch.load().requires_grad_(False)
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.002, steps, pct_start=0.1)
    for step in range(steps):
        sharp, blurred, boxes, texts = words(f"training {step}", batch_size)
        restored = network(blurred)
        loss = nn.functional.mse_loss(restored, sharp)
        if reading_weight and 3 * step >= 2 * steps:
            loss = loss + reading_weight * reader.reading_loss(restored, boxes, texts).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.05)
        optimizer.step()
        schedule.step()
    return network.requires_grad_(False)


if __name__ == "__main__":
    sharp, blurred, *_ = words("test", 8)
    sheet = torch.cat([blurred, train(3e-4)(blurred), sharp], 3).permute(0, 2, 3, 1).flatten(0, 1)
    Image.fromarray((255 * sheet).byte().numpy()).save("deblurred.png")
