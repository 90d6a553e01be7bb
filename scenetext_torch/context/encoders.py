"""torchvision's classifiers as encoders of the context network."""

from itertools import groupby
from typing import Literal

import torch
from torch import nn

type EncoderName = Literal[
    "resnet18",
    "resnet34",
    "resnet50",
    "mobilenet_v3_small",
    "mobilenet_v3_large",
    "efficientnet_b0",
]


def encoder_stages(
    name: EncoderName, pretrained: bool = False
) -> tuple[list[nn.Module], list[int]]:
    """The layers at strides 2 to 32, and their channels. Only `pretrained` downloads anything."""
    from torchvision.models import get_model

    model = get_model(name, weights="DEFAULT" if pretrained else None).eval()
    layers = list(model.features) if hasattr(model, "features") else list(model.children())[:-2]
    maps, shapes = torch.zeros(1, 3, 32, 32), []
    with torch.no_grad():
        for layer in layers:
            maps = layer(maps)
            shapes.append(maps.shape)
    stages: list[nn.Module] = []
    channels = []
    for _, group in groupby(zip(layers, shapes, strict=True), lambda pair: pair[1][2]):
        own, outputs = zip(*group, strict=True)
        stages.append(nn.Sequential(*own).train())
        channels.append(outputs[-1][1])
    return stages, channels
