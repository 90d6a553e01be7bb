"""The stroke width transform of Epshtein et al.."""

import cv2
import numpy as np

from scenetext_torch.ops.compiled import compiled


def stroke_widths(smooth: np.ndarray, longest: int, canny: tuple[float, float]) -> np.ndarray:
    """Widths of dark, then of bright strokes (2×H×W, 0 off strokes), in a smoothed grey picture."""
    dx, dy = cv2.spatialGradient(smooth)
    edges = cv2.Canny(dx, dy, *canny, L2gradient=True)
    widths = np.zeros((2, *smooth.shape), np.float32)
    for plane, direction in zip(widths, (-1, 1), strict=True):
        _cast_rays(smooth, edges, dx, dy, direction, longest, plane)
    return widths


@compiled
def _cast_rays(
    grey: np.ndarray,
    edges: np.ndarray,
    dx: np.ndarray,
    dy: np.ndarray,
    direction: int,
    longest: int,
    widths: np.ndarray,
) -> None:
    """Walks from each edge pixel into the stroke, and writes the ray's length along it."""
    height, width = grey.shape
    flat = widths.reshape(-1)
    path = np.empty(4 * grey.size + longest + 1, np.int32)
    ends = np.zeros(grey.size + 1, np.int32)
    rays = 0
    for y in range(height):
        for x in range(width):
            if not edges[y, x] or ends[rays] > 4 * grey.size:
                continue
            gx, gy = np.float32(dx[y, x]), np.float32(dy[y, x])
            reach = max(abs(gx), abs(gy))
            step_x, step_y = direction * gx / reach, direction * gy / reach
            level = np.int32(grey[y, x])
            start = ends[rays]
            path[start] = y * width + x
            count = 0
            for step in range(1, longest + 1):
                fx, fy = x + 0.5 + step * step_x, y + 0.5 + step * step_y
                if fx < 0 or fy < 0 or fx >= width or fy >= height:
                    break
                u, v = int(fx), int(fy)
                # A ray that slips through a gap in the edges ends where the ink does.
                left_ink = direction * (np.int32(grey[v, u]) - level) < 0
                if left_ink or edges[v, u]:
                    facing = gx * dx[v, u] + gy * dy[v, u] < 0
                    if facing:
                        path[start + step] = v * width + u
                        count = step + (not left_ink)
                    if facing or step > 1:
                        break
                path[start + step] = v * width + u
            if count:
                length = count * np.sqrt(step_x * step_x + step_y * step_y)
                for pixel in path[start : start + count]:
                    if flat[pixel] == 0 or flat[pixel] > length:
                        flat[pixel] = length
                rays += 1
                ends[rays] = start + count

    # Rays that run along a stroke, from a corner or an end, overstate its width.
    counts = np.zeros(2 * longest + 3, np.int32)
    for ray in range(rays):
        pixels = path[ends[ray] : ends[ray + 1]]
        if len(pixels) < 4:
            continue
        counts[: 2 * len(pixels)] = 0
        for pixel in pixels:
            counts[int(flat[pixel])] += 1
        median, below = 0, counts[0]
        while 2 * below <= len(pixels):
            median += 1
            below += counts[median]
        for pixel in pixels:
            if flat[pixel] >= median + 1:
                flat[pixel] = median + 0.5
