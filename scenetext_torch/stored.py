"""Modules whose tensors are fitted, and so have no size until they are loaded."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn


class Stored(nn.Module):
    """Its buffers take the shapes that a state dict gives them."""

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.register_load_state_dict_pre_hook(_take_shapes)

    def store(self, **buffers: Tensor) -> None:
        for name, tensor in buffers.items():
            setattr(self, name, tensor.to(getattr(self, name)))


def _take_shapes(module: Stored, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if prefix + name in state:
            setattr(module, name, buffer.new_empty(state[prefix + name].shape))
