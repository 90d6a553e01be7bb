"""What links, word breaks and words are judged by. The first cue of each is Pan et al.'s."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.detection.grouping import Grouping
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.ops.boxes import areas, intersections
from scenetext_torch.ops.groups import group_mean
from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.ops.spans import Spans
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.swt.candidates import HogCandidates
from scenetext_torch.swt.decisions import GAP_CUES, WORD_CUES
from scenetext_torch.swt.recogniser import ALPHABET

BARS = "I1l"
_LIKE_COLOUR = 0.25


@dataclass(frozen=True)
class Evidence:
    """N candidates and E pairs after inference, on the host."""

    image: np.ndarray
    boxes: np.ndarray
    colour: np.ndarray
    log_stroke_width: np.ndarray
    bright: np.ndarray
    faintness: np.ndarray
    bar: np.ndarray
    """Whether each was read as I, 1 or l."""
    alone: np.ndarray
    refined: np.ndarray
    """The characterness before and after propagation, as log-odds."""
    edges: np.ndarray
    compatibility: np.ndarray

    @classmethod
    def of(cls, crf: CrfOutput) -> Self:
        found, unary = cast(HogCandidates, crf.candidates), crf.potentials.field.unary
        bar = torch.isin(found.letter, found.letter.new_tensor(list(map(ALPHABET.index, BARS))))
        looks = found.colour, found.log_stroke_width, found.bright, found.faintness, bar
        odds = clamped_odds(unary, crf.log_odds)
        pairs = crf.pairs.edges, crf.potentials.compatibility
        columns = [column.detach() for column in (found.image, found.boxes, *looks, *odds, *pairs)]
        return cls(*(column.numpy() for column in to_device(columns, HOST)))

    def link_cues(self, pairs: np.ndarray) -> np.ndarray:
        """For some pairs: φ(1, 1) of eq. 9, how the two boxes lie, and how alike they are."""
        ends = self.edges[:, pairs]
        left, top, right, bottom = self.boxes[ends].transpose(2, 0, 1)
        lower, taller = np.sort(bottom - top, 0)
        steps = np.sort([np.ptp(top, axis=0), np.ptp(bottom, axis=0)], 0) / taller
        cues = [
            self.compatibility[pairs],
            (left.max(0) - right.min(0)) / taller,
            np.log(lower / taller),
            *steps,
            np.linalg.norm(np.ptp(self.colour[ends], axis=0), axis=1),
            np.ptp(self.log_stroke_width[ends], axis=0),
            *np.sort(self.refined[ends], 0),
            np.not_equal(*self.bright[ends]),
        ]
        return np.stack(cues, 1)

    def gap_cues(self, lines: Grouping) -> np.ndarray:
        """For the gap before each character. The first of a line has none, and gets zeros."""
        cues = np.zeros((len(lines.line), GAP_CUES))
        # Candidates are sorted by image and height, so that a line meets only those beside it.
        level = 2.0**32 * self.image + self.boxes[:, 1::2].mean(1)
        order = level.argsort()
        levels = level[order]
        for run in Spans.of_labels(lines.line):
            if len(rows := lines.candidate[run]) > 1:
                boxes = self.boxes[rows]
                band = 2.0**32 * self.image[rows[0]] + np.array(
                    [boxes[:, 1].min(), boxes[:, 3].max()]
                )
                beside = order[slice(*levels.searchsorted(band))]
                cues[run.start + 1 : run.stop] = self._gaps_of_line(rows, beside)
        return cues

    def _gaps_of_line(self, rows: np.ndarray, beside: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.boxes[rows].T
        heights, widths = bottom - top, right - left
        height, start = np.median(heights), np.maximum.accumulate(right)[:-1]
        gaps, pitch = (left[1:] - start) / height, np.ptp(left + right) / (2 * len(start))
        usual = np.sort(gaps)[(len(gaps) - 1) // 2]
        padded = np.r_[usual, gaps, usual].clip(-0.3, 1)

        # A wide gap is no space if a letter that was not detected stands in it.
        x0, y0, x1, y1 = self.boxes[beside].T
        middle = (y0 + y1) / 2
        fits = (middle > np.minimum(top[1:], top[:-1])[:, None]) & (y1 - y0 > 0.4 * height)
        fits &= (middle < np.maximum(bottom[1:], bottom[:-1])[:, None]) & (y1 - y0 < 1.7 * height)
        apart = np.linalg.norm(self.colour[beside] - self.colour[rows[1:], None], axis=2)
        inside = np.minimum(left[1:, None], x1) - np.maximum(start[:, None], x0)
        filled = (fits & (apart < _LIKE_COLOUR)) * inside.clip(0) / height
        cues = [
            ((gaps - usual) * height / max(pitch, 1)).clip(-1, 2),
            gaps.clip(-0.3, 2),
            np.full_like(gaps, usual),
            *np.sort([padded[:-2], padded[2:]], 0),
            np.full_like(gaps, 1 / len(rows)),
            (gaps - filled.max(1, initial=0)).clip(-0.3, 2),
            (filled * sigmoid(self.alone[beside])).max(1, initial=0),
            np.minimum(self.refined[rows[1:]], self.refined[rows[:-1]]),
            *np.log([heights[1:] / heights[:-1], widths[1:] / height, widths[:-1] / height]),
        ]
        return np.stack(cues, 1)

    def word_cues(self, words: Grouping, odds: Tensor | None = None) -> Tensor:
        """For each word: its characters' beliefs, its shape, its line, and what covers it.

        They are differentiable in any `odds`, which then stand for `alone` and `refined`.
        """
        odds = torch.from_numpy(np.stack([self.alone, self.refined])) if odds is None else odds
        if not len(rows := words.candidate):
            return odds.T[:0, :1].expand(0, WORD_CUES)
        starts = Spans.of_labels(words.word).start
        lengths = np.diff(starts, append=len(rows))
        low, high = np.split(self.boxes[rows], 2, 1)
        boxes = np.c_[np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)]
        looks = np.c_[self.faintness[rows], self.bar[rows], high - low].astype("f4")
        arrays = rows, np.arange(len(starts)).repeat(lengths), words.line, words.line[starts]
        tensors = [*map(torch.from_numpy, (*arrays, looks, boxes[:, 2:] - boxes[:, :2]))]
        row, word, line, own_line, each, size = to_device(tensors, odds.device)

        beliefs = odds.T[row]
        each = torch.cat([beliefs, beliefs.sigmoid(), (-beliefs[:, 1:]).sigmoid(), each], 1)
        means, count = group_mean(each, word, len(starts))
        alone, refined, likely, sure, unsure, faintness, bar, widths, heights = means.T
        of_lines, in_lines = group_mean(beliefs.sigmoid(), line, int(words.line.max()) + 1)
        of_line, in_line, (width, height) = of_lines[own_line], in_lines[own_line], size.T
        count, in_line = count.to(odds), in_line.to(odds)
        strength = (count * likely).detach().cpu().numpy()
        cues = [
            (sure / unsure).log(),
            (count * sure).clamp(max=4),
            (in_line * of_line[:, 1]).clamp(max=4),
            refined,
            alone,
            faintness,
            bar,
            alone.detach().scatter_reduce(0, word, beliefs[:, 0], "amax", include_self=False),
            1 / count,
            count / in_line,
            of_line[:, 0],
            count * widths / width,
            *map(torch.log, (count, in_line, heights / height, width / height / count)),
            odds.new_tensor(_covered(self.image[rows[starts]], boxes, strength)),
        ]
        return torch.stack(cues, 1)


def clamped_odds(unary: Tensor, log_odds: Tensor) -> Tensor:
    """2×N: `Evidence.alone` and `refined`."""
    return torch.stack([(unary[:, 1] - unary[:, 0]).clamp(-8, 8), log_odds.clamp(-10, 10)])


def _covered(image: np.ndarray, boxes: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """The largest share of each box that lies in a stronger one."""
    shares = np.zeros(len(boxes))
    for index in np.unique(image):
        own = image == index
        common = intersections(boxes[own], boxes[own]) * (strength[own] > strength[own, None])
        shares[own] = common.max(1) / areas(boxes[own])
    return shares
