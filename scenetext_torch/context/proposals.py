"""Character candidates from the context network's maps: split, merged and whole strokes."""

import cv2
import numpy as np

from scenetext_torch.ops.groups import mean_of_own_group
from scenetext_torch.ops.regions import Regions

CENTRED, WHOLE, CENTRE_ONLY = range(3)
"""The kinds: the strokes around a character's centre, a connected component, and a bare centre."""

_REACH = 0.5
"""A centre claims strokes up to this share of the word's height away."""
_LEAST_AREA = 3


def propose_characters(
    strokes: np.ndarray, centres: np.ndarray, heights: np.ndarray
) -> tuple[Regions, np.ndarray]:
    """Regions of one picture, and the kind of each.

    `strokes` is H×W booleans, `centres` booleans at stride 2, and `heights` the words' at stride 4.
    """
    pixel = np.flatnonzero(strokes)
    y = pixel // strokes.shape[1]
    x = pixel - y * strokes.shape[1]
    component = cv2.connectedComponents(strokes.view(np.uint8))[1].take(pixel).astype(int)
    away, nearest = cv2.distanceTransformWithLabels((~centres).view(np.uint8), cv2.DIST_L2, 3)
    cell = (y >> 1) * centres.shape[1] + (x >> 1)
    height = heights.take((y >> 2) * heights.shape[1] + (x >> 2))
    near = 2 * away.take(cell) <= _REACH * height + 1
    count = int(nearest.max()) + 1
    claimed = nearest.take(cell) * near

    # A piece is the part of one component that one centre claims. Centre 0 is none.
    keys, piece, size = _unique_runs(component * count + claimed)
    of_component, of_centre = np.divmod(keys, count)
    of_centre = _reassign_scraps(of_component, of_centre, size)
    centre_area = np.bincount(of_centre, size, count)
    component_area = np.bincount(of_component, size)
    pieces = np.bincount(np.unique(of_component * count + of_centre) // count)

    # A component is a rival only where it differs from what the centres give.
    share = component_area[of_component] / centre_area[of_centre]
    differs = np.where(
        pieces[of_component] == 1, (share > 0.3) & (share < 0.8), pieces[of_component] == 2
    )
    rival = (differs | (of_centre == 0)) & (component_area[of_component] >= _LEAST_AREA)
    centred = (of_centre > 0) & (centre_area[of_centre] >= _LEAST_AREA)

    rows, columns = np.divmod(np.flatnonzero(centres), centres.shape[1])
    own = nearest[rows, columns].astype(int)
    bare = centre_area[own] < _LEAST_AREA
    of_centred, of_rival = np.flatnonzero(centred[piece]), np.flatnonzero(rival[piece])
    parts = {
        CENTRED: (pixel[of_centred], of_centre[piece[of_centred]]),
        WHOLE: (pixel[of_rival], component[of_rival]),
        CENTRE_ONLY: ((2 * rows * strokes.shape[1] + 2 * columns)[bare], own[bare]),
    }
    regions = []
    kinds: list[int] = []
    for kind, (_, label) in parts.items():
        used = np.bincount(label) > 0
        regions.append((used.cumsum() + (len(kinds) - 1))[label])
        kinds += [kind] * np.count_nonzero(used)
    members = np.concatenate([members for members, _ in parts.values()])
    return Regions.of(members, np.concatenate(regions), len(kinds)), np.array(kinds, int)


def kernel_directions(kernel: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """2×h×w: on each word's kernel, the cosine and sine of twice the angle of its long axis.

    Both maps have stride 4. The vector fades to 0 for a kernel too short to have a direction.
    """
    labels = cv2.connectedComponents(kernel.view(np.uint8))[1]
    rows, columns = np.divmod(np.flatnonzero(kernel), kernel.shape[1])
    word = labels[rows, columns].astype(int)

    cells = np.stack([columns, rows, heights[rows, columns]], 1)
    middle_x, middle_y, height = mean_of_own_group(cells, word).T
    x, y = columns - middle_x, rows - middle_y
    axis = mean_of_own_group(np.stack([x * x - y * y, 2 * x * y], 1), word).T
    excess = np.hypot(*axis)
    length = 4 * np.sqrt(12 * excess) / height
    field = np.zeros((2, *kernel.shape), np.float32)
    field[:, rows, columns] = axis / excess.clip(1e-6) * (length - 0.6).clip(0, 1)
    return field


def with_faint(clear: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """The clear centres, and those blobs of a looser mask that hold none of them."""
    count, labels = cv2.connectedComponents(faint.view(np.uint8))
    alone = np.ones(count, bool)
    alone[labels[clear]] = False
    centres = clear.copy()
    centres[faint] |= alone[labels[faint]]
    return centres


def _reassign_scraps(component: np.ndarray, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each piece's centre, once the scraps that neighbours claim have gone back to their stroke."""
    firm = (centre > 0) & (size >= 0.3 * np.bincount(centre, size)[centre])
    order = np.flatnonzero(firm)[size[firm].argsort()]
    main = np.zeros(component.max(initial=0) + 1, int)
    main[component[order]] = centre[order]
    return np.where(firm | (main[component] == 0), centre, main[component])


def _unique_runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`np.unique` with its inverse and counts, for natural numbers that come in long runs."""
    fenced = np.concatenate([[-1], values, [-2]])
    ends = np.flatnonzero(fenced[1:] != fenced[:-1])
    keys, run = np.unique(values[ends[:-1]], return_inverse=True)
    lengths = ends[1:] - ends[:-1]
    return keys, run.repeat(lengths), np.bincount(run, lengths)
