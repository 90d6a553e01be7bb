"""Which labels each word hypothesis may have, as far as an image's truth tells."""

from collections.abc import Sequence

import numpy as np
import shapely

from scenetext_torch.context.words.crf import EXACT, LABELS, NO_WORD, WORD
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.boxes import iou, share
from scenetext_torch.ops.overlaps import largest, polygon_overlaps, polygons
from scenetext_torch.training.reader.validation import reads_as

_AS_GOOD = 0.7
"""A box with less than this share of the best rival's IoU has lost a letter, or gained one."""
_CLOSE = 0.75


def allowed_labels(
    quads: np.ndarray, texts: Sequence[str] | None, truth: Sequence[TrueWord]
) -> np.ndarray:
    """W×3 booleans, for the words of one image. Unread words have no `texts`."""
    shapes, true_shapes = polygons(quads), polygons([word.quad for word in truth])
    row, column, common = polygon_overlaps(shapes, true_shapes)
    area = shapely.area(shapes)[row]
    inside, fit = share(common, area), iou(common, area, shapely.area(true_shapes)[column])
    best = largest(fit, column, len(truth))[column]
    allowed = np.zeros((len(quads), len(LABELS)), bool)
    for k, (word, true) in enumerate(zip(row.tolist(), column.tolist(), strict=True)):
        own, labels, fits = truth[true], allowed[word], fit[k] >= _AS_GOOD * best[k]
        if own.ignored:
            labels |= inside[k] > 0.5
        elif own.line or not own.cased:  # Its box tells little, but its text still names its words.
            if inside[k] > 0.6 and texts is None:
                labels |= True
            elif inside[k] > 0.6 and texts is not None:
                listed = texts[word].upper() in (own.text or "").upper().split()
                labels |= [not listed, not listed, listed]
        elif fit[k] > 0.5:
            if texts is None:
                labels[EXACT if fit[k] > _CLOSE else WORD] |= fits
            elif not own.text:
                labels[[WORD, EXACT]] |= fits
            else:
                exact = reads_as(texts[word], own)
                labels[EXACT if exact else WORD] |= exact or fits
    allowed[~allowed.any(1), NO_WORD] = True
    return allowed
