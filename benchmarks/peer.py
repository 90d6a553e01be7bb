"""RapidOCR (PP-OCRv6 small), the peer. As a script, it reads a folder of photographs.

With a count after the folder, it shares them among that many processes, each on its own cores.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rapidocr import RapidOCR
from rapidocr.utils.process_img import get_rotate_crop_image

TUNED = {"Global.max_side_len": 640, "Det.limit_type": "max", "Global.use_cls": False}
"""Long side 640 and no angle classifier, which suits ICDAR 2003 best."""


class PeerWord(NamedTuple):
    quad: np.ndarray
    text: str

    @property
    def box(self) -> np.ndarray:
        return np.concatenate([self.quad.min(0), self.quad.max(0)])


class Peer:
    def __init__(self, *, tuned: bool, processes: int = 1) -> None:
        cores = max(1, len(os.sched_getaffinity(0)) // processes)
        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": cores}
        settings = {"Global.return_word_box": True, "Global.log_level": "error", **threads}
        self._engine = RapidOCR(params=settings | (TUNED if tuned else {}))

    def __call__(self, image: np.ndarray | Path) -> list[PeerWord]:
        """From a file, or BGR bytes."""
        lines = getattr(self._engine(image), "word_results", None) or ()
        words = (word for line in lines if line and line[0] for word in line)
        return [
            PeerWord(np.array(quad, float), text) for text, _, quad in words if quad is not None
        ]

    def text(self, image: np.ndarray) -> str:
        return "\n".join(getattr(self._engine(image), "txts", None) or ())

    def read(self, image: np.ndarray, quad: np.ndarray) -> str:
        """Its reader alone, on the crop that it would cut from BGR bytes itself."""
        crop = get_rotate_crop_image(image, quad.astype("f4"))
        return "".join(
            self._engine(crop, use_det=False, use_cls=False, return_word_box=False).txts or ()
        )


def bgr(image: Any) -> np.ndarray:
    """From a 3×H×W tensor."""
    return image.flip(0).permute(1, 2, 0).contiguous().numpy()


def read_share(folder: Path, rank: int, processes: int) -> None:
    peer = Peer(tuned=True, processes=processes)
    for path in sorted(folder.rglob("*.[jJ][pP][gG]"))[rank::processes]:
        print(path, *(word.text for word in peer(path)))


if __name__ == "__main__":
    folder, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1
    with ProcessPoolExecutor(count, get_context("fork")) as pool:
        list(pool.map(read_share, [folder] * count, range(count), [count] * count))
