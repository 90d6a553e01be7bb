"""Copies between the host and a device, or between processes. Each is dear, so they are few."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

HOST = torch.device("cpu")
_ALIGNMENT = 64


def to_device[Nested](value: Nested, device: torch.device) -> Nested:
    """Tuples, lists and dataclasses, with all their tensors on a device after a single copy.

    The tensors that had to move carry no gradient.
    """
    packed_tensors = PackedTensors.of(value, lambda tensor: tensor.device != device)
    return packed_tensors.unpacked(device)


@dataclass(frozen=True)
class PackedTensors:
    """A value whose tensors lie in one buffer. It arrives in another process as that value.

    torch would hold a file open for each tensor, and a large batch has more than a process may.
    """

    outline: Any
    """The value, with a `_Slot` in place of each tensor."""
    content: Tensor | None

    @classmethod
    def of(cls, value: Any, wanted: Callable[[Tensor], bool] = lambda _: True) -> Self:
        packed: list[tuple[_Slot, Tensor]] = []

        def reserve(tensor: Tensor) -> Any:
            if not wanted(tensor):
                return tensor
            start = packed[-1][0].stop if packed else 0
            packed.append((_Slot.of(tensor, start + -start % _ALIGNMENT), tensor))
            return packed[-1][0]

        outline = _mapped(value, Tensor, reserve)
        if not packed:
            return cls(value, None)
        content = packed[0][1].new_empty(packed[-1][0].stop, dtype=torch.uint8)
        for slot, tensor in packed:
            slot.within(content).copy_(tensor.detach())
        return cls(outline, content)

    def unpacked(self, device: torch.device) -> Any:
        if self.content is None:
            return self.outline
        content = self.content.to(device)
        return _mapped(self.outline, _Slot, lambda slot: slot.within(content))

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.outline, self.content)


@dataclass(frozen=True)
class _Slot:
    start: int
    stop: int
    dtype: torch.dtype
    shape: torch.Size
    strides: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Tensor, start: int) -> Self:
        """It keeps the order of the axes in memory: a picture's channels stay last."""
        strides = torch.empty_like(tensor, device="meta").stride()
        return cls(start, start + tensor.nbytes, tensor.dtype, tensor.shape, strides)

    def within(self, content: Tensor) -> Tensor:
        return content[self.start : self.stop].view(self.dtype).as_strided(self.shape, self.strides)


def _received(outline: Any, content: Tensor) -> Any:
    """Copies, so that no tensor that is kept holds the whole buffer and its file."""
    return _mapped(outline, _Slot, lambda slot: slot.within(content).clone())


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """The value with each part of a kind changed."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_mapped(part, kind, change) for part in value])
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return replace(value, **{name: _mapped(part, kind, change) for name, part in parts.items()})
    return value
