"""What every model has."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self, cast

import torch
from PIL import Image
from torch import Tensor, nn

from scenetext_torch.errors import InputError
from scenetext_torch.images import ImageLike
from scenetext_torch.ops.layers import fixed_weights
from scenetext_torch.ops.threads import device_turn


class Words(NamedTuple):
    """Every word hypothesis of a batch, however doubtful."""

    quads: Tensor
    """W×4×2 corners in the batch's pixels, clockwise from the text's top left."""
    image: Tensor
    """W: the image of each."""
    logits: Tensor
    """W: the log-odds that each is a word; differentiable."""
    features: Tensor
    """W×C: the mean of its characters' features, then the cues behind `logits`; differentiable."""


@dataclass(frozen=True)
class Output:
    """What calling a model gives. Both maps are differentiable."""

    text_map: Tensor
    """B×1×H×W: the probability of text, from the CRF's marginals."""
    stroke_logits: Tensor | None = None
    """B×1×H×W, from models that have a dense stroke map."""
    words: Words | None = None
    """From the detectors."""


class Model(nn.Module):
    """A model is rebuilt from its `name`, its `settings` and its state dict."""

    name: ClassVar[str]
    Settings: ClassVar[type]
    settings: Any

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """A model stays in single precision: coordinates and potentials need its digits."""

        def keep_dtype(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            return result if result.dtype == tensor.dtype else tensor.to(result.device)

        return super()._apply(keep_dtype, recurse)

    def to_single_precision(self) -> None:
        """For a model that was made while torch's default type was another."""
        super()._apply(lambda tensor: tensor.float() if tensor.is_floating_point() else tensor)

    def plain_settings(self) -> dict[str, Any]:
        return asdict(self.settings)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """No gradients, and the model's own precision even inside a caller's autocast."""
        with (
            device_turn(self.device),
            fixed_weights(self.reduced_layers()),
            self.full_precision(),
        ):
            yield

    def reduced_layers(self) -> Iterable[nn.Module]:
        """Those that predict in bfloat16."""
        return ()

    def full_precision(self) -> AbstractContextManager[Any]:
        """Geometry and potentials need more digits than autocast leaves them."""
        return torch.autocast(self.device.type, enabled=False)

    def named_weights(self) -> dict[str, float]:
        """The CRF's weights, under the papers' symbols."""
        raise NotImplementedError


def as_images(images: ImageLike | Iterable[ImageLike]) -> Iterable[ImageLike]:
    """One image counts as a list of one; an array or tensor of four dimensions is a batch."""
    single = isinstance(images, str | bytes | bytearray | memoryview | os.PathLike | Image.Image)
    single = single or hasattr(images, "read")
    return [images] if single or getattr(images, "ndim", 4) < 4 else images  # type: ignore


def eagerly[Stage: Callable[..., Any]](stage: Stage) -> Stage:
    """A discrete stage, at which `torch.compile` breaks its graph. Others import no compiler."""
    return cast(Stage, torch.compiler.disable(stage)) if torch.compiler.is_compiling() else stage


def check_batch(batch: Tensor) -> None:
    if batch.ndim != 4 or batch.shape[1] != 3 or not batch.is_floating_point() or not batch.numel():
        raise InputError(
            f"expected B×3×H×W floats from 0 to 1, not {batch.dtype} of shape {tuple(batch.shape)}"
        )
    off_centre = (batch.detach() - 0.5).abs()
    # A generator overshoots a little everywhere, and further at a few edges.
    if not ((off_centre > 0.75).float().mean() < 0.01) & (off_centre.amax() < 1.5):
        low, high = (float(end) for end in batch.detach().aminmax())
        raise InputError(f"expected floats from 0 to 1, but these run from {low:.3g} to {high:.3g}")
