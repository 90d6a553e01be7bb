"""RapidOCR (PP-OCRv6 small), the peer of the benchmarks."""

import numpy as np
import torch
from rapidocr import RapidOCR
from torch import Tensor

from scenetext_torch.data.truth import TrueWord

TUNED = {"Global.max_side_len": 640, "Det.limit_type": "max", "Global.use_cls": False}
"""Long side 640 and no angle classifier, which suits ICDAR 2003 best."""


class Peer:
    def __init__(self, *, tuned: bool) -> None:
        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()}
        settings = {"Global.return_word_box": True, "Global.log_level": "error", **threads}
        self._engine = RapidOCR(params=settings | (TUNED if tuned else {}))

    def __call__(self, bgr: np.ndarray) -> list[TrueWord]:
        lines = getattr(self._engine(bgr), "word_results", None) or ()
        words = (word for line in lines if line and line[0] for word in line)
        return [
            TrueWord(np.array(quad, float), text) for text, _, quad in words if quad is not None
        ]


def bgr(image: Tensor) -> np.ndarray:
    return image.flip(0).permute(1, 2, 0).contiguous().numpy()
