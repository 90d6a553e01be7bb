"""Containers of tensors: tables of rows, and modules whose buffers are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class TensorTable:
    """Every field of a subclass is a tensor, and all share their first dimension."""

    def _columns(self) -> list[Tensor]:
        return [getattr(self, name) for name in self.__dataclass_fields__]

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self, rows: Tensor) -> Self:
        """By their indices, or where a mask is true."""
        rows = rows.nonzero()[:, 0] if rows.dtype == torch.bool else rows
        return type(self)(*(column.index_select(0, rows) for column in self._columns()))

    def only[Base: TensorTable](self, base: type[Base]) -> Base:
        """Without the columns that a subclass added."""
        return base(*(getattr(self, name) for name in base.__dataclass_fields__))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        columns = zip(*(table._columns() for table in tables), strict=True)
        return cls(*(torch.cat(parts) for parts in columns))


class FittedModule(nn.Module):
    """Its buffers take the shapes that a state dict gives them."""

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.register_load_state_dict_pre_hook(_take_shapes)

    def store(self, **buffers: Tensor) -> None:
        for name, tensor in buffers.items():
            setattr(self, name, tensor.to(getattr(self, name)))


def _take_shapes(module: FittedModule, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if prefix + name in state:
            setattr(module, name, buffer.new_empty(state[prefix + name].shape))
