"""The phase in which the context network learns alone: its batches, losses and validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from scenetext_torch.context.backbone import ContextNetwork, DenseMaps
from scenetext_torch.data.augmentation import MixedCrops
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Sample, Samples
from scenetext_torch.ops.transfers import to_device
from scenetext_torch.training.context.dense_targets import DenseTargets, batch_targets, dense_losses

_SHIFTED_SHARE, _TURNED_SHARE, _INVERTED_SHARE = 0.25, 0.12, 0.15
_MASKS = "strokes", "kernels", "centres"
_LONGEST_SHIFT = 15
_BORDER = 16
"""Pixels at a crop's sides, where shifted copies see different things."""


class DenseBatch(NamedTuple):
    images: Tensor
    targets: DenseTargets
    shift: tuple[int, int] = (1, 1)
    """Down and right, of the copies whose maps must agree with their originals'."""

    @staticmethod
    def of(crops: Sequence[Sample]) -> "DenseBatch":
        return DenseBatch(torch.stack([crop.image for crop in crops]), batch_targets(crops))


@dataclass(frozen=True)
class DenseBatches(Dataset[DenseBatch]):
    crops: MixedCrops
    size: int

    def __getitem__(self, index: int) -> DenseBatch:
        return DenseBatch.of([self.crops[index * self.size + k] for k in range(self.size)])


def varied(batch: DenseBatch, rng: Rng) -> DenseBatch:
    """In another order, colour and light, and some upside down, which leaves a pose the same."""
    count, device = len(batch.images), batch.images.device
    order = torch.tensor(rng.sample(range(count), count), device=device)
    images, *targets = (maps[order] for maps in (batch.images, *batch.targets))
    turned = sum(rng.bernoulli(_TURNED_SHARE) for _ in range(count))
    for maps in (images, *targets):
        maps[count - turned :] = maps[count - turned :].flip(2, 3)
    gain, tint, offset = torch.from_numpy(rng.noise(3, count, 3, 1, 1)).to(device)
    # Contrast only falls, so that nothing is clipped and faint strokes keep their labels.
    gain = (0.15 * gain[:, :1] + 0.04 * tint).exp().clamp(max=1)
    signs = gain.new_tensor([-1 if rng.bernoulli(_INVERTED_SHARE) else 1 for _ in range(count)])
    centred = images[:, rng.sample(range(3), 3) if rng.bernoulli(0.5) else [0, 1, 2]] / 255 - 0.5
    images = centred * (signs.view(-1, 1, 1, 1) * gain) + (1 + offset.tanh() * (1 - gain)) / 2
    shift = rng.randint(0, _LONGEST_SHIFT), rng.randint(1, _LONGEST_SHIFT)
    return DenseBatch(images, DenseTargets(*targets), shift)


def network_losses(network: ContextNetwork, batch: DenseBatch) -> dict[str, Tensor]:
    images, count = batch.images, len(batch.images)
    copies = max(1, round(_SHIFTED_SHARE * count))
    maps = network(torch.cat([images, images[:copies].roll(batch.shift, (2, 3))]))
    own, shifted = DenseMaps(*(m[:count] for m in maps)), DenseMaps(*(m[count:] for m in maps))
    agreement = shift_disagreement(own.heatmaps[:copies, :2], shifted.heatmaps[:, :2], batch.shift)
    return dense_losses(own, batch.targets) | {"agreement": agreement}


def shift_disagreement(logits: Tensor, shifted: Tensor, shift: tuple[int, int]) -> Tensor:
    """A Dice loss between maps of stride 2, and those of copies that were shifted by pixels."""
    one, other = (
        functional.interpolate(own.float(), scale_factor=2, mode="bilinear").sigmoid()
        for own in (logits, shifted)
    )
    inner = slice(_BORDER + _LONGEST_SHIFT, -_BORDER)
    one, other = one.roll(shift, (2, 3))[..., inner, inner], other[..., inner, inner]
    return (one - other).square().sum() / ((one + other).sum().detach() / 2 + 50)


@torch.no_grad()
def map_scores(sets: Mapping[str, Samples], network: ContextNetwork) -> dict[str, float]:
    """The F of each mask that a set of crops has labels for, with pixels weighed as in the loss."""
    scores = {}
    for name, crops in sets.items():
        counts = torch.zeros(len(_MASKS), 3)
        for index in range(len(crops)):
            images, true, _ = to_device(DenseBatch.of([crops[index]]), network.device)
            maps = network(images)
            found = _masks(maps.strokes > 0, maps.heatmaps > 0)
            targets = _masks(true.strokes, true.heatmaps)
            weights = _masks(true.stroke_weights, true.heatmap_weights)
            for row, own, target, weight in zip(counts, found, targets, weights, strict=True):
                row += (torch.stack([own * target, own, target]) * weight).sum((1, 2)).cpu()
        for mask, (hits, reported, labelled) in zip(_MASKS, counts.tolist(), strict=True):
            if labelled:
                scores[f"f/{name}/{mask}"] = 2 * hits / (reported + labelled)
    return scores


def _masks(strokes: Tensor, heatmaps: Tensor) -> list[Tensor]:
    """The planes that `_MASKS` names, of a batch of one."""
    return [strokes[0, 0].float(), *heatmaps[0, :2].float()]
