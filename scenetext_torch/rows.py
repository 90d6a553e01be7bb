"""Frozen dataclasses of tensors that behave as the rows of one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """Every field of a subclass is a tensor, and all share their first dimension."""

    def _columns(self) -> list[Tensor]:
        return [getattr(self, name) for name in self.__dataclass_fields__]

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self, rows: Tensor) -> Self:
        """By their indices, or where a mask is true."""
        rows = rows.nonzero()[:, 0] if rows.dtype == torch.bool else rows
        return type(self)(*(column.index_select(0, rows) for column in self._columns()))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        columns = zip(*(table._columns() for table in tables), strict=True)
        return cls(*(torch.cat(parts) for parts in columns))
