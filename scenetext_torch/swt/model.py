"""Pan et al.'s detector: a CRF over the stroke width transform's character candidates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import Schedule
from scenetext_torch.detection.assembly import BoxMargin
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import InfluenceField, Pairs
from scenetext_torch.detection.grouping import Grouping
from scenetext_torch.detection.output import CrfOutput
from scenetext_torch.detection.pool import CandidatePool, PreparedImage, numbered_views
from scenetext_torch.detection.potentials import CharacterPotentials
from scenetext_torch.detection.words import WordHypothesis, word_hypotheses
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.inference.detector import DetectOptions, Detector
from scenetext_torch.inference.model import Output, check_batch
from scenetext_torch.ops.resampling import to_host_bytes, to_unit
from scenetext_torch.ops.threads import device_turn
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.ops.views import View, Views
from scenetext_torch.swt.grouping import LineFilter, Thresholds, link_lines, not_only_bars
from scenetext_torch.swt.proposals import Proposals, Proposer
from scenetext_torch.swt.recogniser import (
    ALPHABET,
    HogRecogniser,
    recognise_proposals,
)
from scenetext_torch.swt.recovery import Recovery, touches_text

# Each is of the size of what it scales; the other weights start at 1.
_INITIAL_WEIGHTS = {
    "size_tolerance": 0.2,
    "stroke_tolerance": 0.5,
    "confidence_sharpness": 10.0,
    "confidence_midpoint": 0.6,
}


@dataclass(frozen=True)
class SwtSettings:
    working_side: int = 1024
    """The longer side of the finest view. A small image is at most doubled."""
    scales: int = 3
    """Each further view is half the size."""
    proposer: Proposer = field(default_factory=Proposer)
    influence: InfluenceField = field(default_factory=InfluenceField)
    colour_tolerance: float = 0.2
    """σ_C, for colours from 0 to 1."""
    faintness_scale: float = 100.0
    """Of eq. 1's extra term. On ICDAR 2003's training set, 30 to 300 do about as well."""
    nms_iou: float = 0.6
    inference: Schedule = field(default_factory=lambda: Schedule(20, 0.5, temperature=0.0))
    support_rule: bool = True
    line_filter: LineFilter = field(default_factory=LineFilter)
    rounds: int = 2
    """Of inference. Recovery lies between each two."""
    easy: float = 0.85
    """Only characters this sure light up others. Doubtful ones would breed more clutter."""
    recovery: Recovery = field(default_factory=Recovery)
    bar_filter: bool = True
    """Drop lines of nothing but I, 1 and l."""
    margin: BoxMargin = field(default_factory=BoxMargin)


@dataclass(frozen=True)
class SwtImage(PreparedImage):
    proposals: tuple[Proposals, ...] = ()
    """For each view."""


class SwtCrf(Detector):
    name = "swt_crf"
    Settings = SwtSettings
    settings: SwtSettings

    def __init__(self, settings: SwtSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or SwtSettings()
        self.recogniser = HogRecogniser()
        self.potentials = CharacterPotentials(self.settings.colour_tolerance, _INITIAL_WEIGHTS)
        self.decisions = Thresholds()

    def forward(self, batch: Tensor) -> Output:
        """The text map of B×3×H×W floats, differentiable in the pixels and the weights.

        This is fig. 2 of the paper up to its last stage, which is `find_words`.
        """
        check_batch(batch)
        with self.full_precision():
            images = [self.prepare(image) for image in to_unit(batch)]  # 2.1: stroke widths
            pool = self.propose(images)  # 2.2: recognition
            pool, crf = self.infer_with_recovery(pool)  # 2.3 and 2.4
            sum_product = replace(self.settings.inference, temperature=1)
            marginals = sum_product(crf.potentials.field).nodes[:, 1]
            return Output(pool.text_map(marginals, batch.shape))

    def prepare(self, image: Tensor) -> SwtImage:
        """A pyramid of views, and the stroke width transform's proposals in each."""
        views = [View.of(image, min(2, self.settings.working_side / max(image.shape[1:])))]
        for _ in range(self.settings.scales - 1):
            views.append(views[-1].shrunk(0.5))
        proposals = [
            self.settings.proposer.from_strokes(to_host_bytes(v.picture), coarsest=v is views[-1])
            for v in views
        ]
        return SwtImage(image, tuple(views), proposals=tuple(proposals))

    def propose(self, batch: Sequence[SwtImage]) -> CandidatePool:
        """The first round's candidates, recognised."""
        views = Views.join(numbered_views(batch), self.device)
        proposals = [part for item in batch for part in item.proposals]
        return self._recognise(views, proposals).after_nms(self.settings.nms_iou)

    def infer_with_recovery(
        self, pool: CandidatePool, threshold: float | None = None
    ) -> tuple[CandidatePool, CrfOutput]:
        """Inference and recovery in turn."""
        images = len(pool.views.pictures) // self.settings.scales
        crf = self.infer(pool.candidates, images)
        for _ in range(self.settings.rounds - 1):
            pool = self.recover(pool, crf, self.detected(crf, threshold))
            crf = self.infer(pool.candidates, images)
        return pool, crf

    def infer(self, candidates: Candidates, images: int, pairs: Pairs | None = None) -> CrfOutput:
        """The graph, its potentials and max-product belief propagation (section 2.3)."""
        pairs = self.settings.influence.join(candidates) if pairs is None else pairs
        potentials = self.potentials(candidates, pairs, images)
        with torch.no_grad():
            log_odds = self.settings.inference(potentials.field).log_odds
        return CrfOutput(candidates, pairs, potentials, log_odds)

    def supported(self, crf: CrfOutput) -> Tensor:
        """Which candidates pass the support rule."""
        if not self.settings.support_rule:
            return torch.ones_like(crf.log_odds, dtype=torch.bool)
        return crf.support > self.decisions.support

    def detected(self, crf: CrfOutput, threshold: float | None = None) -> Tensor:
        """Which candidates are characters: those over τ that are supported."""
        least = self.decisions.characterness
        if threshold is not None:
            least = least.new_tensor(threshold).logit()
        return crf.distinct((crf.log_odds > least) & self.supported(crf))

    def recover(self, pool: CandidatePool, crf: CrfOutput, detected: Tensor) -> CandidatePool:
        """Adds the text map's components, and drops undetected candidates outside it (2.4)."""
        settings, proposals, text_maps = self.settings, [], []
        seeds = detected & (crf.log_odds.sigmoid() > settings.easy)
        for rgb, text in settings.recovery.text_maps(
            pool, seeds, settings.scales, settings.influence
        ):
            finest = settings.proposer.from_text_map(rgb, text)
            proposals += [finest, *[finest.emptied()] * (settings.scales - 1)]
            text_maps.append(text)
        keep = detected | touches_text(pool, text_maps)
        added = self._recognise(pool.views, proposals)
        candidates = Candidates.join([pool.candidates[keep], added.candidates])
        both = CandidatePool(pool.views, pool.regions[keep] + added.regions, candidates)
        return both.after_nms(settings.nms_iou)

    def group(self, crf: CrfOutput, threshold: float | None = None) -> Grouping:
        """Lines, broken into words and filtered (section 2.5)."""
        lines, gaps = link_lines(crf, self.detected(crf, threshold), self.decisions.link)
        words = replace(lines, word=np.cumsum(gaps > self.decisions.word_gap.item()))
        parts = to_device((crf.log_odds.sigmoid(), crf.candidates.letter), HOST)
        characterness, letter = (part.numpy()[words.candidate] for part in parts)
        keep = np.ones(len(letter), bool)
        if self.settings.support_rule:
            keep &= self.settings.line_filter.passes(words, characterness)
        if self.settings.bar_filter:
            keep &= not_only_bars(words, letter)
        return words[keep]

    def detect_characters(self, batch: Sequence[Any], threshold: float | None) -> CrfOutput:
        return self.infer_with_recovery(self.propose(batch), threshold)[1]

    def find_words(
        self, crf: CrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> list[WordHypothesis]:
        found, confidence = to_device((crf.candidates, crf.log_odds.sigmoid()), HOST)
        grouping, alphabet = self.group(crf, options.threshold), ALPHABET * options.read
        return word_hypotheses(found, confidence.numpy(), grouping, alphabet)

    def extract_strokes(self, crops: Iterable[Tensor]) -> list[np.ndarray]:
        with device_turn(self.device):
            return _shipped_extractor(self.device).extract(crops)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights()

    def _recognise(self, views: Views, proposals: Sequence[Proposals]) -> CandidatePool:
        scales, faintness = self.settings.scales, self.settings.faintness_scale
        return recognise_proposals(self.recogniser, views, proposals, scales, faintness)


@cache
def _shipped_extractor(device: torch.device) -> Any:
    return load("superpixel_crf", device)
