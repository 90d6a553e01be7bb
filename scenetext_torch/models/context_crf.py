"""Both CRFs on the evidence of one small network."""

import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from scenetext_torch.crf import Schedule
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.detection.evidence import SHAPE_FEATURES, Maps, recognise
from scenetext_torch.detection.graph import InfluenceField
from scenetext_torch.detection.learned import LearnedCandidates, LearnedTerms
from scenetext_torch.detection.linking import Linked, LinkedVerdict, WordDecisions, link
from scenetext_torch.detection.potentials import CharacterPotentials
from scenetext_torch.extraction.potentials import SuperpixelPotentials
from scenetext_torch.features.network import TYPICAL_HEIGHT, ContextNetwork, Evidence
from scenetext_torch.features.strip import Strip
from scenetext_torch.images import resize, to_unit
from scenetext_torch.models.detector import Detector, Pool, Prepared
from scenetext_torch.models.extractor import Extractor, ExtractorSettings
from scenetext_torch.models.model import Output, check_batch
from scenetext_torch.recognition.patch_recogniser import PatchRecogniser
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.scales import LOW_WORD, Scales
from scenetext_torch.regions.views import View, Views
from scenetext_torch.results import Line

_NEUTRAL = {"size_tolerance": 0.2, "confidence_sharpness": 2.0}
_CROP_SIDES = 40, 72
"""The network sees a word's crop with its shorter side in this range."""
_CROP_BORDER = 8
_SMALL_TEXT_LOGIT = -1.5
"""Low, because a needless second look costs only time."""


@dataclass(frozen=True)
class ContextSettings:
    alphabet: str = string.digits + string.ascii_letters + ".,:!?-/&'()£$€%@"
    scales: Scales = field(default_factory=Scales)
    influence: InfluenceField = field(default_factory=lambda: InfluenceField(3.5, height_ratio=0.3))
    colour_tolerance: float = 0.2
    paper_pairwise: bool = True
    learned_pairwise: bool = True
    inference: Schedule = field(default_factory=lambda: Schedule(8, 0.4))
    characterness: float = -1.0
    """The log-odds over which a candidate is a character. Words then have their own threshold."""
    word_link: float = 0.0
    """The log-odds over which a link joins two characters."""
    extraction: ExtractorSettings = field(default_factory=ExtractorSettings)


@dataclass(frozen=True)
class Search:
    """What the network saw in a batch."""

    pool: Pool[LearnedCandidates]
    maps: Maps
    main: list[Evidence]
    """Of each image's main view."""


class ContextCrf(Detector[LinkedVerdict], Extractor):
    name = "context_crf"
    Settings = ContextSettings
    settings: ContextSettings

    def __init__(self, settings: ContextSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or ContextSettings()
        self.extraction = extraction = settings.extraction
        self.network = ContextNetwork()
        self.recogniser = PatchRecogniser(len(settings.alphabet))
        self.potentials = CharacterPotentials(settings.colour_tolerance, _NEUTRAL)
        self.terms = LearnedTerms(self.network.channels + SHAPE_FEATURES)
        self.superpixel_potentials = SuperpixelPotentials(extraction.unary, extraction.pairwise)
        self.decisions = WordDecisions()
        self.to(memory_format=torch.channels_last)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its statistics in either mode: views pass alone, not in batches."""
        super().train(mode)
        self.network.eval()
        self.recogniser.eval()
        return self

    def forward(self, batch: Tensor) -> Output:
        """The text map and stroke logits of B×3×H×W floats. Both are differentiable."""
        check_batch(batch)
        with self.full_precision():
            prepared = [self.prepare(image) for image in to_unit(batch)]
            search = self.search(prepared)
            text = search.pool.text_map(self.judge(search).log_odds.sigmoid(), batch.shape)
            height, width = prepared[0].views[0].picture.shape[1:]
            strokes = [maps.strokes[0, :, :height, :width] for maps in search.main]
            return Output(text, torch.stack([resize(s, *batch.shape[2:]) for s in strokes]))

    def prepare(self, image: Tensor, scale: float | None = None) -> Prepared:
        scales = self.settings.scales
        return Prepared(image, tuple(scales.pyramid(image, scale or scales.main_scale(image))))

    def infer(self, batch: Sequence[Prepared], threshold: float | None) -> LinkedVerdict:
        return self.judge(self.search(batch))

    def search(self, batch: Sequence[Prepared], turned: float = 0) -> Search:
        """Looks at every scale, looks again at small text, and recognises the candidates.

        Training passes `turned`, the share of candidates to show the recogniser upside down.
        """
        seen = self._look([view for item in batch for view in item.views])
        main = [seen[item.views[0]] for item in batch]
        closer = [self._closer(item, maps) for item, maps in zip(batch, main, strict=True)]
        seen |= self._look([view for group in closer for view in group])
        groups = [[*item.views, *group] for item, group in zip(batch, closer, strict=True)]
        views = Views.join(groups, self.device)
        maps = Maps.of([seen[view] for group in groups for view in group], views.pictures.sizes)

        regions, poses = maps.propose()
        keep = views.in_charge(regions.picture, poses.centre, poses.word_height)
        regions, poses = regions[keep], poses[keep]
        if turned:
            turn = torch.rand_like(poses.certainty)[:, None] < turned
            poses = replace(poses, direction=torch.where(turn, -poses.direction, poses.direction))
        candidates = recognise(views, maps, regions, poses, self.recogniser)
        return Search(Pool(views, regions, candidates).thinned(), maps, main)

    def judge(self, search: Search) -> LinkedVerdict:
        """The paper's potentials, with the learned terms added, and their marginals."""
        settings, candidates = self.settings, search.pool.candidates
        pairs = settings.influence.join(candidates)
        paper = self.potentials(candidates, pairs, len(search.main))
        core = search.maps.core_between(search.pool.views, candidates, pairs)
        terms = self.terms(candidates, pairs, core)
        pairwise = settings.paper_pairwise * paper.field.pairwise
        pairwise = pairwise + settings.learned_pairwise * terms.pairwise
        graphs = replace(paper.field, unary=paper.field.unary + terms.unary, pairwise=pairwise)
        log_odds = settings.inference(graphs).log_odds
        return LinkedVerdict(candidates, pairs, replace(paper, field=graphs), log_odds, terms)

    def link(self, verdict: LinkedVerdict) -> Linked:
        return link(verdict, self.settings.characterness, self.settings.word_link)

    def lines(
        self,
        verdict: LinkedVerdict,
        sizes: Sequence[tuple[int, int]],
        threshold: float | None = None,
    ) -> list[tuple[Line, ...]]:
        linked = self.link(verdict)
        chance = expit(linked.features @ self.decisions.calibration.cpu().numpy())
        least = self.decisions.confidence.item() if threshold is None else threshold
        grouping = replace(linked.grouping, confidence=chance)[chance >= least]
        sure = expit(linked.log_odds)
        return assemble(linked.characters, sure, grouping, self.settings.alphabet, sizes)

    def extractor(self) -> Extractor:
        return self

    def context_map(self, pictures: Pictures, strip: Strip) -> Pictures:
        # The network sees too far for a strip: one crop's strokes would depend on the next crop.
        maps, border = [], _CROP_BORDER
        for index, size in enumerate(pictures.sizes):
            scale = min(4, np.clip(min(size), *_CROP_SIDES) / min(size))
            height, width = (max(1, round(side * scale)) for side in size)
            crop = functional.pad(
                resize(pictures[index], height, width), (border,) * 4, "replicate"
            )
            strokes = self.network(crop[None]).strokes[0, :, border:, border:][:, :height, :width]
            maps.append(resize(strokes, *size).sigmoid())
        return Pictures.of(maps)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights() | self.superpixel_potentials.named_weights()

    def _look(self, views: Sequence[View]) -> dict[View, Evidence]:
        """Views of one size share a pass, which on a processor only pays while they are small."""
        passes = defaultdict(list)
        for view in views:
            alone = self.device.type == "cpu" and view.picture[0].numel() > 300 * 300
            passes[view if alone else view.picture.shape].append(view)
        seen: dict[View, Evidence] = {}
        for group in passes.values():
            rows = torch.stack([view.picture.permute(1, 2, 0) for view in group]).to(self.device)
            evidence = self.network(to_unit(rows).permute(0, 3, 1, 2))
            seen |= dict(zip(group, evidence.unbind(), strict=True))
        return seen

    def _closer(self, item: Prepared, main: Evidence) -> list[View]:
        height, width = ((side + 1) // 2 for side in item.views[0].picture.shape[1:])
        core, _, small = main.marks.detach()[0, :, :height, :width]
        low = functional.interpolate(main.pose.detach()[:, 2:], scale_factor=2)[
            0, 0, :height, :width
        ]
        masks = torch.stack(
            [small > _SMALL_TEXT_LOGIT, (core > 0) & (TYPICAL_HEIGHT * low.exp() < LOW_WORD)]
        )
        return self.settings.scales.closer(item.image, item.views[0], *masks.cpu().numpy())
