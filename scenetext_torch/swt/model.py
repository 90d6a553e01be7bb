"""Pan et al.'s detector: a CRF over the stroke width transform's character candidates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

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
from scenetext_torch.detection.potentials import CharacterPotentials, Potentials
from scenetext_torch.detection.words import WordHypothesis, word_hypotheses
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.inference.detector import DetectOptions, Detector
from scenetext_torch.inference.model import Output, check_batch, eagerly
from scenetext_torch.inference.word_tensors import word_tensors
from scenetext_torch.ops.probabilities import sigmoid
from scenetext_torch.ops.resampling import to_host_bytes, to_unit
from scenetext_torch.ops.threads import device_turn
from scenetext_torch.ops.transfers import HOST, to_device
from scenetext_torch.ops.views import View, Views
from scenetext_torch.swt.candidates import Describer, HogCandidates
from scenetext_torch.swt.cues import Evidence, clamped_odds
from scenetext_torch.swt.decisions import Decisions, perceive
from scenetext_torch.swt.grouping import Linkage, break_words, link_lines, without_fences
from scenetext_torch.swt.proposals import Proposals, Proposer
from scenetext_torch.swt.recogniser import ALPHABET, HogRecogniser
from scenetext_torch.swt.recovery import Recovery, touches_text
from scenetext_torch.swt.unary import LearnedUnary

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
    describer: Describer = field(default_factory=Describer)
    influence: InfluenceField = field(default_factory=lambda: InfluenceField(least_aspect=0.6))
    colour_tolerance: float = 0.2
    """σ_C, for colours from 0 to 1."""
    unary_units: int = 64
    """Of the learned term on the HOG. With 0, the paper's unary is alone."""
    nms_iou: float = 0.6
    inference: Schedule = field(default_factory=lambda: Schedule(20, 0.5, temperature=0.0))
    support_rule: bool = True
    least_support: float = 0.0
    """A character needs more `CrfOutput.support` than this."""
    rounds: int = 2
    """Of inference. Recovery lies between each two."""
    easy: float = 0.85
    """Only characters this sure light up others. Doubtful ones would breed more clutter."""
    recovery: Recovery = field(default_factory=Recovery)
    linkage: Linkage = "additive"
    """How linked characters form lines. The paper's is single."""
    bar_filter: bool = True
    """Drop lines of nothing but I, 1 and l."""
    margin: BoxMargin = field(default_factory=BoxMargin)


@dataclass(frozen=True)
class SwtImage(PreparedImage):
    proposals: tuple[Proposals, ...] = ()
    """For each view."""

    @classmethod
    def of(cls, image: Tensor, settings: SwtSettings) -> Self:
        """A pyramid of views, and the proposals in each."""
        views = [View.of(image, min(2, settings.working_side / max(image.shape[1:])))]
        for _ in range(settings.scales - 1):
            views.append(views[-1].shrunk(0.5))
        proposals = [
            settings.proposer.from_view(to_host_bytes(v.picture), k, coarsest=v is views[-1])
            for k, v in enumerate(views)
        ]
        return cls(image, tuple(views), proposals=tuple(proposals))


class SwtCrf(Detector):
    name = "swt_crf"
    Settings = SwtSettings
    settings: SwtSettings

    def __init__(self, settings: SwtSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or SwtSettings()
        self.recogniser = HogRecogniser()
        self.potentials = CharacterPotentials(self.settings.colour_tolerance, _INITIAL_WEIGHTS)
        self.unary = LearnedUnary(units) if (units := self.settings.unary_units) else None
        self.decisions = Decisions()

    def forward(self, batch: Tensor) -> Output:
        """The text map and the words of B×3×H×W floats, differentiable in pixels and weights."""
        return eagerly(self._flowchart)(batch)

    def _flowchart(self, batch: Tensor) -> Output:
        """Fig. 2 of the paper."""
        check_batch(batch)
        with self.full_precision():
            images = [self.prepare(image) for image in to_unit(batch)]  # 2.1: stroke widths
            pool = self.propose(images)  # 2.2: recognition
            pool, crf = self.infer_with_recovery(pool)  # 2.3 and 2.4
            graphs, max_product = crf.potentials.field, self.settings.inference
            odds = clamped_odds(graphs.unary, crf.log_odds)
            words, cues = self.hypotheses(crf, read=False, odds=odds)  # 2.5: lines and words
            confidence, margin = self.decisions.confidence, self.settings.margin
            logits = perceive(cues, confidence.inputs, confidence.outputs)
            tensors = word_tensors(words, margin, logits, cues, pool.candidates.features)
            marginals = replace(max_product, temperature=1)(graphs).nodes[:, 1]
            return Output(pool.text_map(marginals, batch.shape), words=tensors)

    def prepare(self, image: Tensor) -> SwtImage:
        return SwtImage.of(image, self.settings)

    def propose(self, batch: Sequence[SwtImage]) -> CandidatePool:
        """The first round's candidates, recognised."""
        views = Views.join(numbered_views(batch), self.device)
        proposals = [part for item in batch for part in item.proposals]
        return self._recognise(views, proposals).after_nms(self.settings.nms_iou)

    def infer_with_recovery(self, pool: CandidatePool) -> tuple[CandidatePool, CrfOutput]:
        """Inference and recovery in turn."""
        images = len(pool.views.pictures) // self.settings.scales
        crf = self.infer(pool.candidates, images)
        for _ in range(self.settings.rounds - 1):
            pool = self.recover(pool, crf, self.detected(crf))
            crf = self.infer(pool.candidates, images)
        return pool, crf

    def score(
        self, candidates: HogCandidates, pairs: Pairs, images: int, dropout: float = 0
    ) -> Potentials:
        """Eq. 3, with the learned unary added."""
        paper = self.potentials(candidates, pairs, images)
        if self.unary is None:
            return paper
        unary = paper.field.unary + self.unary(candidates.features, dropout)
        return replace(paper, field=replace(paper.field, unary=unary))

    def infer(
        self, candidates: HogCandidates, images: int, pairs: Pairs | None = None
    ) -> CrfOutput:
        """The graph, its potentials and max-product belief propagation (section 2.3)."""
        pairs = self.settings.influence.join(candidates) if pairs is None else pairs
        potentials = self.score(candidates, pairs, images)
        log_odds = self.settings.inference(potentials.field).log_odds
        return CrfOutput(candidates, pairs, potentials, log_odds)

    def detected(self, crf: CrfOutput) -> Tensor:
        """Which candidates are characters: those over τ that pass the support rule."""
        chosen = crf.log_odds > self.decisions.characterness
        if self.settings.support_rule:
            chosen &= crf.support > self.settings.least_support
        return crf.distinct(chosen)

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
        candidates = HogCandidates.join([pool.candidates[keep], added.candidates])
        both = CandidatePool(pool.views, pool.regions[keep] + added.regions, candidates)
        return both.after_nms(settings.nms_iou)

    def group(self, crf: CrfOutput, evidence: Evidence) -> Grouping:
        """Lines, broken into words and filtered (section 2.5)."""
        settings, decisions = self.settings, self.decisions
        detected = self.detected(crf).cpu().numpy()
        lines = link_lines(evidence, detected, decisions.same_line, settings.linkage)
        words = break_words(evidence, lines, decisions.word_break)
        return without_fences(evidence, words) if settings.bar_filter else words

    def detect_characters(self, batch: Sequence[Any]) -> CrfOutput:
        return self.infer_with_recovery(self.propose(batch))[1]

    def find_words(
        self, crf: CrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> list[WordHypothesis]:
        least = self.least_confidence() if options.threshold is None else options.threshold
        return [word for word in self.hypotheses(crf, options.read)[0] if word.confidence >= least]

    def hypotheses(
        self, crf: CrfOutput, read: bool, odds: Tensor | None = None
    ) -> tuple[list[WordHypothesis], Tensor]:
        """Every word, however doubtful, and the cues that its confidence comes from."""
        evidence = Evidence.of(crf)
        grouping = self.group(crf, evidence)
        found = to_device(crf.candidates.only(Candidates), HOST)
        words = word_hypotheses(found, sigmoid(evidence.refined), grouping, ALPHABET * read)
        cues = evidence.word_cues(grouping, odds)
        chances = sigmoid(self.decisions.confidence(cues.detach().cpu().numpy())).tolist()
        return [replace(w, confidence=c) for w, c in zip(words, chances, strict=True)], cues

    def least_confidence(self) -> float:
        return self.decisions.least_confidence.item()

    def extract_strokes(self, crops: Iterable[Tensor]) -> list[np.ndarray]:
        with device_turn(self.device):
            return _shipped_extractor(self.device).extract(crops)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights()

    def _recognise(self, views: Views, proposals: Sequence[Proposals]) -> CandidatePool:
        settings = self.settings
        return settings.describer.candidates(self.recogniser, views, proposals, settings.scales)


@cache
def _shipped_extractor(device: torch.device) -> Any:
    return load("superpixel_crf", device)
