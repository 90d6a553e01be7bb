"""Pan et al.'s detector: a CRF over the stroke width transform's character candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from scenetext_torch.crf import Schedule
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.decisions import Decisions, Verdict
from scenetext_torch.detection.drafts import Draft, drafts_of
from scenetext_torch.detection.graph import InfluenceField, Pairs
from scenetext_torch.detection.grouping import BARS, Grouping, relative_gaps, single_linkage
from scenetext_torch.detection.potentials import CharacterPotentials
from scenetext_torch.detection.recovery import text_map
from scenetext_torch.images import to_host_bytes, to_unit
from scenetext_torch.models.detector import Detector, Pool, Prepared, Request, numbered_views
from scenetext_torch.models.extractor import Extractor
from scenetext_torch.models.model import Output, check_batch
from scenetext_torch.recognition.hog_recogniser import ALPHABET, HogRecogniser, describe, faintness
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.proposals import Outlines, Proposals, Proposer
from scenetext_torch.regions.regions import Regions
from scenetext_torch.regions.views import View, Views
from scenetext_torch.transfers import HOST, moved

# Each is of the size of what it scales; the other weights start at 1.
_NEUTRAL = {
    "size_tolerance": 0.2,
    "stroke_tolerance": 0.5,
    "confidence_sharpness": 10.0,
    "confidence_midpoint": 0.6,
}

# Under the support rule, the characterness of a line and of a word must add up to these.
_LEAST_LINE, _LEAST_WORD = 1.5, 0.7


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
    inference: Schedule = field(default_factory=lambda: Schedule(20, 0.5, temperature=0.0))
    support_rule: bool = True
    rounds: int = 2
    """Of inference. Recovery lies between each two."""
    easy: float = 0.85
    """Only characters this sure light up others. Doubtful ones would breed more clutter."""
    bar_filter: bool = True
    """Drop lines of nothing but I, 1 and l."""


class SwtCrf(Detector):
    name = "swt_crf"
    Settings = SwtSettings
    settings: SwtSettings

    def __init__(self, settings: SwtSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or SwtSettings()
        self.recogniser = HogRecogniser()
        self.potentials = CharacterPotentials(self.settings.colour_tolerance, _NEUTRAL)
        self.decisions = Decisions()

    def forward(self, batch: Tensor) -> Output:
        """The text map of B×3×H×W floats, differentiable in the pixels and the weights."""
        check_batch(batch)
        with self.full_precision():
            pool = self.propose([self.prepare(image) for image in to_unit(batch)])
            pool, verdict = self.settle(pool, None)
            marginals = replace(self.settings.inference, temperature=1)(verdict.potentials.field)
            return Output(pool.text_map(marginals.nodes[:, 1], batch.shape))

    def prepare(self, image: Tensor) -> Prepared:
        views = [View.of(image, min(2, self.settings.working_side / max(image.shape[1:])))]
        for _ in range(self.settings.scales - 1):
            views.append(views[-1].shrunk(0.5))
        proposals = [
            self.settings.proposer.from_strokes(to_host_bytes(v.picture), coarsest=v is views[-1])
            for v in views
        ]
        return Prepared(image, tuple(views), tuple(proposals))

    def infer(self, batch: Sequence[Prepared], threshold: float | None) -> Verdict:
        return self.settle(self.propose(batch), threshold)[1]

    def find(self, verdict: Verdict, batch: Sequence[Prepared], request: Request) -> list[Draft]:
        return self.drafts(verdict, request)

    def propose(self, batch: Sequence[Prepared]) -> Pool:
        """The first round's candidates, recognised."""
        views = Views.join(numbered_views(batch), self.device)
        return self._recognise(views, [part for item in batch for part in item.proposals]).thinned()

    def settle(self, pool: Pool, threshold: float | None) -> tuple[Pool, Verdict]:
        """Inference and recovery in turn (fig. 2 of the paper)."""
        images = len(pool.views.pictures) // self.settings.scales
        verdict = self.judge(pool.candidates, images)
        for _ in range(self.settings.rounds - 1):
            chosen = self.choose(verdict, threshold)
            pool = self.recover(pool, chosen, verdict.log_odds.sigmoid() > self.settings.easy)
            verdict = self.judge(pool.candidates, images)
        return pool, verdict

    def judge(self, candidates: Candidates, images: int, pairs: Pairs | None = None) -> Verdict:
        pairs = self.settings.influence.join(candidates) if pairs is None else pairs
        potentials = self.potentials(candidates, pairs, images)
        with torch.no_grad():
            log_odds = self.settings.inference(potentials.field).log_odds
        return Verdict(candidates, pairs, potentials, log_odds)

    def supported(self, verdict: Verdict) -> Tensor:
        if not self.settings.support_rule:
            return torch.ones_like(verdict.log_odds, dtype=torch.bool)
        return verdict.support > self.decisions.support

    def choose(self, verdict: Verdict, threshold: float | None) -> Tensor:
        """Which candidates are detected characters."""
        least = self.decisions.characterness
        if threshold is not None:
            least = least.new_tensor(threshold).logit()
        return verdict.distinct((verdict.log_odds > least) & self.supported(verdict))

    def recover(self, pool: Pool, detected: Tensor, easy: Tensor) -> Pool:
        """Adds the text map's components, and drops undetected candidates wholly outside it."""
        views, scales = pool.views, self.settings.scales
        chosen = detected & easy
        with torch.no_grad():
            found = pool.candidates[chosen]
            finest = found.image * scales
            boxes = found.boxes / views.step[finest].repeat(1, 2)
            deviations = pool.regions[chosen].deviations(views.pictures.pixels)
            table = torch.cat([boxes, 255 * found.colour, 255 * deviations], 1).float()
            table, image = moved((table, found.image), HOST)

        proposals, inside = [], []
        for view, (height, width) in enumerate(views.pictures.sizes):
            if view % scales == 0:
                rgb = to_host_bytes(views.members[view][1].picture)
                boxes, means, deviations = table[image == view // scales].split([4, 3, 3], 1)
                text = text_map(rgb, boxes, means, deviations, self.settings.influence)
                proposals.append(self.settings.proposer.from_text_map(rgb, text))
            else:
                proposals.append(proposals[-1].none())
            covered = cv2.resize(
                text.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST
            )
            inside.append(torch.from_numpy(covered)[None])
        keep = detected | (pool.regions.pool(Pictures.of(inside).pixels.to(self.device))[:, 0] > 0)
        added = self._recognise(views, proposals)
        candidates = Candidates.join([pool.candidates[keep], added.candidates])
        return Pool(views, pool.regions[keep] + added.regions, candidates).thinned()

    def chain(self, verdict: Verdict, threshold: float | None) -> tuple[Grouping, np.ndarray]:
        """Lines, each as one word, and the relative gap before each character."""
        chosen = self.choose(verdict, threshold)
        edges = verdict.pairs.edges
        linked = chosen[edges].all(0) & (verdict.potentials.compatibility > self.decisions.link)
        parts = chosen, edges, linked, verdict.candidates.boxes
        kept, ends, joined, boxes = (part.numpy() for part in moved(parts, HOST))
        rows = np.flatnonzero(kept)
        line = single_linkage(len(kept), ends[:, joined])[rows]
        left, _, right, _ = boxes[rows].T
        order = np.lexsort((left + right, line))
        line = line[order]
        return Grouping(rows[order], line, line), relative_gaps(left[order], right[order], line)

    def group(self, verdict: Verdict, threshold: float | None) -> Grouping:
        lines, gaps = self.chain(verdict, threshold)
        word = np.cumsum(gaps > self.decisions.word_gap.item())
        keep = np.ones(len(word), bool)
        parts = moved((verdict.log_odds.sigmoid(), verdict.candidates.letter), HOST)
        sure, letter = (part.numpy()[lines.candidate] for part in parts)
        if self.settings.support_rule:
            for group, least in ((lines.line, _LEAST_LINE), (word, _LEAST_WORD)):
                keep &= np.bincount(group, sure)[group] > least
        if self.settings.bar_filter:
            bar = np.isin(letter, [ALPHABET.index(bar) for bar in BARS])
            keep &= np.isin(lines.line, lines.line[~bar])
        return replace(lines, word=word)[keep]

    def drafts(self, verdict: Verdict, request: Request) -> list[Draft]:
        found, confidence = moved((verdict.candidates, verdict.log_odds.sigmoid()), HOST)
        grouping, alphabet = self.group(verdict, request.threshold), ALPHABET * request.read
        return drafts_of(found, confidence.numpy(), grouping, alphabet)

    def extractor(self) -> Extractor:
        from scenetext_torch.models.checkpoint import shipped_extractor

        return shipped_extractor(self.device)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights()

    def _recognise(self, views: Views, proposals: Sequence[Proposals]) -> Pool:
        regions = Regions.join([part.regions for part in proposals], views.pictures)
        outlines = Outlines.join([part.outlines for part in proposals])
        regions, outlines = moved((regions, outlines), self.device)
        hog = describe(views.grey, regions.picture, outlines.box, outlines.contrast > 0, regions)
        letter, distance = self.recogniser(hog)
        step, (low, high) = views.step[regions.picture], outlines.box.split(2, 1)
        height = (high - low)[:, 1] * 2 ** (regions.picture % self.settings.scales)
        candidates = Candidates(
            image=views.image[regions.picture],
            centre=(low + high) / 2 * step,
            size=(high - low) * step,
            direction=step.new_tensor([1, 0]).expand_as(step),
            colour=regions.pool(views.pictures.pixels),
            log_stroke_width=(outlines.stroke_width * step[:, 0]).log(),
            letter=letter,
            distance=distance.hypot(faintness(outlines.contrast, height)),
        )
        return Pool(views, regions, candidates)
