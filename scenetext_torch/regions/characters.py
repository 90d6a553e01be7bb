"""Character candidates from the context network's maps: split, merged and whole strokes."""

from functools import partial

import cv2
import numpy as np

from scenetext_torch.regions.regions import Regions

CENTRED, WHOLE, INKLESS = range(3)
"""The kinds: the ink around a character's centre, a component of ink, and a centre with no ink."""

_REACH = 0.5
"""A centre claims ink up to this share of the word's height away."""
_LEAST_INK = 3


def propose_characters(
    ink: np.ndarray, centres: np.ndarray, heights: np.ndarray
) -> tuple[Regions, np.ndarray]:
    """Regions of one picture, and the kind of each.

    `ink` is H×W booleans, `centres` booleans at stride 2, and `heights` the words' at stride 4.
    """
    pixel = np.flatnonzero(ink)
    y, x = np.divmod(pixel, ink.shape[1])
    component = cv2.connectedComponents(ink.view(np.uint8))[1].reshape(-1)[pixel].astype(int)
    away, nearest = cv2.distanceTransformWithLabels((~centres).view(np.uint8), cv2.DIST_L2, 3)
    near = 2 * away[y // 2, x // 2] <= _REACH * heights[y // 4, x // 4] + 1
    count = int(nearest.max()) + 1
    claimed = nearest[y // 2, x // 2] * near

    # A piece is the part of one component that one centre claims. Centre 0 is none.
    keys, piece, size = np.unique(component * count + claimed, False, True, True)
    of_component, of_centre = np.divmod(keys, count)
    of_centre = _settle(of_component, of_centre, size)
    centre_ink = np.bincount(of_centre, size, count)
    component_ink = np.bincount(of_component, size)
    pieces = np.bincount(np.unique(of_component * count + of_centre) // count)

    # A component is a rival only where it differs from what the centres give.
    share = component_ink[of_component] / centre_ink[of_centre]
    differs = np.where(
        pieces[of_component] == 1, (share > 0.3) & (share < 0.8), pieces[of_component] == 2
    )
    rival = (differs | (of_centre == 0)) & (component_ink[of_component] >= _LEAST_INK)
    centred = (of_centre > 0) & (centre_ink[of_centre] >= _LEAST_INK)

    rows, columns = np.divmod(np.flatnonzero(centres), centres.shape[1])
    own = nearest[rows, columns].astype(int)
    bare = centre_ink[own] < _LEAST_INK
    parts = {
        CENTRED: (pixel[centred[piece]], of_centre[piece][centred[piece]]),
        WHOLE: (pixel[rival[piece]], component[rival[piece]]),
        INKLESS: ((2 * rows * ink.shape[1] + 2 * columns)[bare], own[bare]),
    }
    regions, kinds = [], []
    for kind, (members, label) in parts.items():
        used = np.bincount(label) > 0
        regions.append(Regions.of(members, (used.cumsum() - 1)[label], int(used.sum())))
        kinds.append(np.full(used.sum(), kind))
    return sum(regions[1:], regions[0]), np.concatenate(kinds)


def core_directions(core: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """2×h×w: on each word's core, the cosine and sine of twice the angle of its long axis.

    Both maps have stride 4. The vector fades to 0 for a core too short to have a direction.
    """
    labels = cv2.connectedComponents(core.view(np.uint8))[1]
    rows, columns = np.divmod(np.flatnonzero(core), core.shape[1])
    word = labels[rows, columns].astype(int)

    mean = partial(mean_by, group=word)
    x, y = columns - mean(columns / 1), rows - mean(rows / 1)
    axis = np.stack([mean(x * x - y * y), mean(2 * x * y)])
    excess = np.hypot(*axis)
    length = 4 * np.sqrt(12 * excess) / mean(heights[rows, columns])
    field = np.zeros((2, *core.shape), np.float32)
    field[:, rows, columns] = axis / excess.clip(1e-6) * (length - 0.6).clip(0, 1)
    return field


def mean_by(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each row of floats, the mean over its group."""
    counts = np.bincount(group)
    totals = np.zeros((len(counts), *values.shape[1:]), values.dtype)
    np.add.at(totals, group, values)
    return (totals[group].T / counts[group]).T


def with_faint(clear: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """The clear marks, and those blobs of a looser mask that hold none of them."""
    count, labels = cv2.connectedComponents(faint.view(np.uint8))
    alone = np.ones(count, bool)
    alone[labels[clear]] = False
    marks = clear.copy()
    marks[faint] |= alone[labels[faint]]
    return marks


def _settle(component: np.ndarray, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each piece's centre, once the scraps that neighbours claim have gone back to their stroke."""
    firm = (centre > 0) & (size >= 0.3 * np.bincount(centre, size)[centre])
    order = np.flatnonzero(firm)[size[firm].argsort()]
    main = np.zeros(component.max(initial=0) + 1, int)
    main[component[order]] = centre[order]
    return np.where(firm | (main[component] == 0), centre, main[component])
