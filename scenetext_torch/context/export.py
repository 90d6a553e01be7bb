"""The context network and the reader as ONNX files."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from scenetext_torch.context.backbone import DenseMaps
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.files import write_bytes
from scenetext_torch.reader.crops import COLUMN, HEIGHT
from scenetext_torch.reader.differentiable import normalised
from scenetext_torch.reader.network import Reader, ReaderOutput


def export_onnx(model: ContextCrf, folder: Path) -> list[Path]:
    """Both take floats from 0 to 1. The reader's metadata names its classes."""
    stride, batch = model.network.stride, Dim("batch")
    images = {0: batch, 2: stride * Dim("rows"), 3: stride * Dim("columns")}
    crops = {0: batch, 3: COLUMN * Dim("columns", min=3)}
    example = torch.rand(2, 3, 2 * stride, 3 * stride, device=model.device)
    detector = _converted(model.network, example, images, "images", DenseMaps._fields)
    example = torch.rand(2, 3, HEIGHT, 16 * COLUMN, device=model.device)
    reader = _converted(_CropReader(model.reader), example, crops, "crops", ReaderOutput._fields)
    reader.metadata_props.add(key="alphabet", value="\n".join(model.alphabet))
    reader.metadata_props.add(key="stretch", value=str(model.settings.reader.stretch))
    files = {folder / "detector.onnx": detector, folder / "reader.onnx": reader}
    for path, graph in files.items():
        write_bytes(path, graph.SerializeToString())
    return [*files]


class _CropReader(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader, self.training = reader, False

    def forward(self, crops: Tensor) -> ReaderOutput:
        return self.reader(normalised(crops))


def _converted(
    module: nn.Module, example: Tensor, free: Any, name: str, outputs: tuple[str, ...]
) -> Any:
    program = torch.onnx.export(
        module,
        (example,),
        input_names=[name],
        output_names=outputs,
        dynamic_shapes=(free,),
        verbose=False,
    )
    assert program
    graph = program.model_proto
    for node in graph.graph.node:  # Their stack traces would give away this machine's paths.
        del node.metadata_props[:]
    return graph
