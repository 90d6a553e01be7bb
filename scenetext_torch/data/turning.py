"""Turns a labelled image."""

import cv2
import numpy as np
import torch

from scenetext_torch.data.truth import Sample, Truth
from scenetext_torch.geometry import on_pixel_centres, quads_of, shift, turn, warp
from scenetext_torch.images import to_host_bytes


def turned(sample: Sample, angle: float) -> Sample:
    """The whole image turned clockwise by radians, on a black canvas that holds it. No mask."""
    corners = warp(quads_of([0, 0, *sample.image.shape[:0:-1]]), turn(angle))
    matrix = shift(*-corners.min(0)) @ turn(angle)
    size = np.rint(np.ptp(corners, axis=0)).astype(int).tolist()
    image = cv2.warpAffine(to_host_bytes(sample.image), on_pixel_centres(matrix)[:2], size)
    words = tuple(word.warped(matrix) for word in sample.truth.words)
    return Sample(sample.name, torch.from_numpy(image).permute(2, 0, 1), Truth(words))
