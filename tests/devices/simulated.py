"""A stand-in for a GPU: it computes on the processor, but keeps its tensors apart as CUDA does.

Mixing its tensors with the host's is an error, NumPy cannot read them, and like Apple's MPS it has
no float64. `COUNTS` counts what would make a real device's host wait. It says nothing of a real
device's kernels, rounding or speed.
"""

from collections import Counter

import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

aten = torch.ops.aten
NAME = "simulated:0"
COUNTS = Counter()
"""`up` and `down` are copies, `waits` are reads of a number or a size, and `kernels` the rest."""
_LIBRARY = torch.library.Library("aten", "IMPL", "PrivateUse1")
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_SIZED_BY_VALUES = {
    aten._local_scalar_dense,
    aten.nonzero,
    aten.bincount,
    aten.masked_select,
    aten._unique2,
    aten._linalg_eigh,
    aten.equal,
}


def count(kind, operation):
    COUNTS[kind] += 1


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("this device has no float64, as Apple's MPS has none")
        self = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=NAME
        )
        self.held = held
        return self

    def __repr__(self):
        return f"Remote({self.held})"

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs, family = dict(kwargs or {}), operation.overloadpacket
        if family is aten.copy_:
            return _copy(args[1], args[0])
        leaves = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
        if leaves and family is aten._to_copy:
            count("down", operation)
        elif not operation.is_view:
            _check(operation, args, kwargs)
        result = operation(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        if leaves:
            return result
        result = tree_map(lambda x: cls(x) if isinstance(x, torch.Tensor) else x, result)
        return return_and_correct_aliasing(operation, args, kwargs, result)


def _on_host(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, Remote) else value


def _check(operation, args, kwargs):
    """CUDA takes a host's tensor only as one number, or as an index, which it then copies."""
    family = operation.overloadpacket
    count("kernels", operation)
    if family in _INDEXING:
        for index in (index for index in args[1] if index is not None):
            if not isinstance(index, Remote):
                count("up", operation)
            elif index.dtype == torch.bool:
                count("waits", operation)
        args = args[:1] + args[2:]
    if family is aten._ctc_loss or family is aten._ctc_loss_backward:
        return
    repeats = operation is aten.repeat_interleave.Tensor and kwargs.get("output_size") is None
    if repeats or family in _SIZED_BY_VALUES:
        count("waits", operation)
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    written = tensors[:1] if operation._schema.is_mutable else []
    if any(not isinstance(x, Remote) for x in written + [x for x in tensors if x.ndim]):
        raise RuntimeError(f"{operation} has tensors on two devices")


def _copy(source, target, non_blocking=False):
    sides = isinstance(source, Remote), isinstance(target, Remote)
    if source.numel():
        count("kernels" if all(sides) else "down" if sides[0] else "up", aten.copy_)
    _on_host(target).copy_(_on_host(source))
    return target


def _factory(operation):
    return lambda *args, **kwargs: Remote(operation(*args, **tree_map(_on_host, kwargs)))


class _Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


class _Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


class _Trainer(pl.Trainer):
    def __init__(self, *, accelerator, **options):
        if accelerator == "gpu":
            options |= {"strategy": SingleDeviceStrategy(NAME), "devices": 1}
            accelerator = _Accelerator()
        super().__init__(accelerator=accelerator, **options)


def install():
    """Makes it torch's accelerator, and Lightning's `gpu`, for the rest of the process."""
    _setup_privateuseone_for_python_backend(NAME.partition(":")[0], _Backend())
    _LIBRARY.impl("_copy_from", _copy)
    ranges = aten.arange.default, aten.arange.start, aten.arange.start_step, aten.linspace.default
    for operation in (aten.empty.memory_format, aten.empty_strided.default, *ranges):
        _LIBRARY.impl(operation, _factory(operation))
    pl.Trainer = _Trainer
    # A tensor that wraps another has no views in that mode.
    torch.inference_mode = lambda mode=True: torch.no_grad() if mode else torch.enable_grad()
    return torch.device(NAME)
