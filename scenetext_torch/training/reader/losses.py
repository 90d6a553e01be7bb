"""The reader's losses: CTC, kept to the frames where each character stands, and boxes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenetext_torch.ops.geometry import boxes_of
from scenetext_torch.reader.alphabet import BLANK, FIRST_LETTER, FOREIGN, SPACE, frame_classes
from scenetext_torch.reader.crops import CropBatch
from scenetext_torch.reader.decoding import frame_middles
from scenetext_torch.reader.network import BOX_UNIT, CLUTTER, FRAME, TURNED, Reader
from scenetext_torch.training.reader.samples import ReaderSample

_NEVER = -1e4


class LineTargets(NamedTuple):
    """N words of at most T frames, L characters and K classes, the first of which is the blank."""

    kinds: Tensor
    frames: Tensor
    """N×T: true for the frames that a word has."""
    classes: Tensor
    """N×K."""
    other_case: Tensor
    """N×K: where a label does not tell case, a second class that is as right; otherwise 0."""
    spelling: Tensor
    """N×L indices into a word's classes, and 0 after its end."""
    allowed: Tensor
    """N×T×K: where each class may be read."""
    unpunctuated: Tensor
    """N: the label leaves punctuation out."""
    boxes: Tensor
    """N×T×4 as in `ReaderOutput`, and NaN where no character is known to stand."""


class ReaderBatch(NamedTuple):
    strip: CropBatch
    """In half precision, to halve what the workers send."""
    targets: list[LineTargets]
    """In the strip's order. Words of like length go together, so that little is padded."""


def reader_batch(
    examples: Sequence[ReaderSample], alphabet: str, width: int | None = None
) -> ReaderBatch:
    """`width` is the batch's, in columns."""
    examples = sorted(examples, key=lambda example: example.crop.columns)
    groups = groupby(examples, lambda example: example.crop.columns.bit_length())
    strip = CropBatch.of([example.crop for example in examples], width)
    return ReaderBatch(
        replace(strip, pixels=strip.pixels.half()),
        [_line_targets(list(group), alphabet) for _, group in groups],
    )


def _line_targets(examples: Sequence[ReaderSample], alphabet: str) -> LineTargets:
    texts = [(example.word and example.word.text) or "" for example in examples]
    counts = np.array([example.crop.pixels.shape[1] // FRAME for example in examples])
    size, longest = len(examples), max(1, *map(len, texts))
    codes, most = frame_classes(alphabet), 1 + max(1, *(len(set(text)) for text in texts))
    classes, spelling = np.zeros((size, most), int), np.zeros((size, longest), int)
    other_case = np.zeros_like(classes)
    allowed = np.zeros((size, counts.max(), most), bool)
    allowed[..., 0] = True
    boxes = np.full((size, counts.max(), 4), np.nan, "f4")
    middles = frame_middles(counts.max())
    for row, (example, text) in enumerate(zip(examples, texts, strict=True)):
        if not (word := example.word):
            continue
        own, order = np.unique([codes.get(c, FOREIGN) for c in text], return_inverse=True)
        classes[row, 1 : len(own) + 1], spelling[row, : len(text)] = own, order + 1
        if not word.cased:
            others = [codes.get(c.swapcase(), BLANK) * (c != c.swapcase()) for c in text]
            other_case[row, order + 1] = others
        if word.characters is None or len(word.characters) != len(text):
            allowed[row, :, : len(own) + 1] = True
            continue
        places = boxes_of(word.characters)
        away = np.abs(middles[:, :1] - (places[:, 0] + places[:, 2]) / 2)
        reach = np.maximum(0.3 * (places[:, 2] - places[:, 0]), FRAME) + FRAME * (not word.tight)
        allowed[row] |= (away <= reach + 1) @ np.eye(most, dtype=bool)[order + 1]
        if word.tight:
            nearest = away.argmin(1)
            known = away.min(1) <= reach[nearest] + 1
            boxes[row, known] = (places[nearest] - middles)[known] / BOX_UNIT
    columns = (
        np.array([example.kind for example in examples]),
        np.arange(counts.max()) < counts[:, None],
        classes,
        other_case,
        spelling,
        allowed,
        np.array([bool(example.word and not example.word.punctuated) for example in examples]),
        boxes,
    )
    return LineTargets(*map(torch.from_numpy, columns))


def reader_losses(reader: Reader, batch: ReaderBatch) -> dict[str, Tensor]:
    found, groups = reader.read_strip(batch.strip), batch.targets
    letters = found.letters.float().log_softmax(1)
    marks = [FIRST_LETTER + k for k, c in enumerate(reader.alphabet) if not c.isalnum()]
    silent = letters[:, [BLANK, SPACE, *marks]].logsumexp(1)
    counts = [int(group.frames.sum()) for group in groups]
    each = torch.cat(
        list(map(_spelling_losses, letters.split(counts), silent.split(counts), groups))
    )
    kinds = torch.cat([group.kinds for group in groups])
    # A crop that is the wrong way round has no spelling, and nothing is asked of its frames.
    weights = (kinds != TURNED) * torch.where(kinds == CLUTTER, 0.3, 1)

    true_boxes = torch.cat([group.boxes[group.frames] for group in groups])
    known = true_boxes[:, 0].isfinite()
    error = (found.boxes[known].float() - true_boxes[known]).abs().sum() / known.sum().clamp(min=1)
    return {
        "spelling": (each * weights).mean(),
        "boxes": error,
        "kind": functional.cross_entropy(found.kinds.float(), kinds),
    }


def _spelling_losses(letters: Tensor, silent: Tensor, targets: LineTargets) -> Tensor:
    """`silent` is each frame's log-probability of holding no letter and no digit."""
    word = targets.frames.nonzero()[:, 0]
    blank = torch.where(targets.unpunctuated[word], silent, letters[:, BLANK])
    others = targets.other_case[word, 1:]
    both = letters.gather(1, torch.cat([targets.classes[word, 1:], others], 1))
    own, other = both.chunk(2, 1)
    own = torch.cat([blank[:, None], own.logaddexp(other.masked_fill(others == BLANK, _NEVER))], 1)
    scores = own.new_zeros(targets.allowed.shape).index_put((targets.frames,), own)
    return confined_ctc(scores, targets.allowed, targets.frames, targets.spelling)


def confined_ctc(scores: Tensor, allowed: Tensor, frames: Tensor, spelling: Tensor) -> Tensor:
    """Minus the log of the summed probability of the allowed paths that spell each word.

    `scores` are N×T×K log-probabilities, which need not sum to 1. A word that has no such path
    costs only the probability that its frames give to what is not allowed.
    """
    scores = scores.masked_fill(~allowed, _NEVER)
    # torch's CTC has the right gradient only for scores that sum to 1.
    total = scores.logsumexp(2)
    normal = (scores - total[..., None]).transpose(0, 1)
    lengths = frames.sum(1), (spelling > 0).sum(1)
    paths = functional.ctc_loss(normal, spelling, *lengths, reduction="none", zero_infinity=True)
    return paths * (paths < -_NEVER / 2) - (total * frames).sum(1)
