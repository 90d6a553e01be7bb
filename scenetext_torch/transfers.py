"""Copies between the host and a device. Each makes one wait for the other, so they are few."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

Nested = TypeVar("Nested")
HOST = torch.device("cpu")
_ALIGNMENT = 64


def moved(value: Nested, device: torch.device) -> Nested:
    """Tuples, lists and dataclasses, with all their tensors on a device after a single copy.

    The tensors that had to move carry no gradient.
    """
    every: list[Tensor] = []
    _mapped(value, every.append)
    away = [tensor for tensor in every if tensor.device != device]
    if not away:
        return value
    sizes = [tensor.nbytes + -tensor.nbytes % _ALIGNMENT for tensor in away]

    def slots(parcel: Tensor) -> list[Tensor]:
        parts = zip(parcel.split(sizes), away, strict=True)
        return [part[: like.nbytes].view(like.dtype).view(like.shape) for part, like in parts]

    parcel = torch.empty(sum(sizes), dtype=torch.uint8, device=away[0].device)
    for slot, tensor in zip(slots(parcel), away, strict=True):
        slot.copy_(tensor.detach())
    copies = iter(slots(parcel.to(device)))
    return _mapped(value, lambda tensor: tensor if tensor.device == device else next(copies))


def _mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_mapped(part, change) for part in value])
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(value, **{name: _mapped(part, change) for name, part in parts.items()})
    return value
