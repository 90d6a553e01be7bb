"""Trains `docs/examples/deblur.py` with and without its reading loss. The peer is the judge."""

import runpy
from pathlib import Path

import numpy as np
from peer import Peer, bgr

from scenetext_torch.ops.geometry import quads_of
from scenetext_torch.training.reader.validation import letters_and_digits


def main() -> None:
    example = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/deblur.py"))
    (sharp, blurred, boxes, texts), peer = example["words"]("test", 1000), Peer(tuned=False)
    quads = quads_of(np.array(boxes)[:, 0] + (-3, -3, 3, 3))
    versions = {"sharp": sharp, "blurred": blurred}
    for name, weight in (("pixel loss", 0), ("with reading loss", 3e-4)):
        versions[name] = example["train"](weight)(blurred)
    for name, pictures in versions.items():
        right = [
            letters_and_digits(peer.read(bgr((255 * picture).round().byte()), quad))
            == letters_and_digits(text)
            for picture, quad, (text,) in zip(pictures, quads, texts, strict=True)
        ]
        error = (pictures - sharp).square().mean().sqrt()
        print(f"{name:20}read right {np.mean(right):.3f}, RMS error {error:.4f}", flush=True)


if __name__ == "__main__":
    main()
