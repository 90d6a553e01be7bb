"""`scenetext export`."""

import argparse
import logging
import warnings
from importlib.util import find_spec

from scenetext_torch.context.export import export_onnx
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import load


def run(options: argparse.Namespace) -> bool:
    if not find_spec("onnxscript"):
        raise InputError("exporting needs ONNX Script: pip install onnxscript")
    model = load(options.model)
    if not isinstance(model, ContextCrf):
        raise InputError(f"{model.name} has no networks to export; only context_crf has")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        print(*export_onnx(model, options.out), sep="\n")
    return True
