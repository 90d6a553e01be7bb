"""Both CRFs on the evidence of one small network."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.batching import batches
from scenetext_torch.crf import Schedule
from scenetext_torch.detection.confidence import (
    CUES,
    HOPELESS,
    READING_CUES,
    WordConfidence,
    word_cues,
)
from scenetext_torch.detection.draft_reading import read_drafts
from scenetext_torch.detection.drafts import Draft, drafts_of
from scenetext_torch.detection.evidence import SHAPE_FEATURES, Cores, Maps, recognise
from scenetext_torch.detection.graph import InfluenceField, without_twins
from scenetext_torch.detection.learned import LearnedCandidates, LearnedTerms
from scenetext_torch.detection.linking import Linked, LinkedVerdict, link
from scenetext_torch.detection.potentials import CharacterPotentials
from scenetext_torch.extraction.potentials import SuperpixelPotentials
from scenetext_torch.features.convolution import native_bfloat16, padded_size
from scenetext_torch.features.network import TYPICAL_HEIGHT, ContextNetwork, Evidence
from scenetext_torch.features.strip import Strip
from scenetext_torch.images import resize, to_host_bytes, to_unit
from scenetext_torch.models.detector import Detector, Pool, Prepared, Request, numbered_views
from scenetext_torch.models.extractor import Extractor, ExtractorSettings
from scenetext_torch.models.model import Output, check_batch
from scenetext_torch.recognition.patch_recogniser import PatchRecogniser
from scenetext_torch.recognition.reader import WESTERN, Reader
from scenetext_torch.recognition.reading import Place, Reading, read_lines
from scenetext_torch.recognition.spelling import Vocabulary
from scenetext_torch.regions.pictures import Pictures
from scenetext_torch.regions.scales import LOW_WORD, Scales, is_main
from scenetext_torch.regions.views import View, Views
from scenetext_torch.transfers import HOST, moved

_open_vocabulary = cache(Vocabulary)
_PART_PIXELS = {"cpu": 2e6}
"""Of the views that are searched at one time. Other devices take about 35 photographs' worth."""
_NEUTRAL = {"size_tolerance": 0.2, "confidence_sharpness": 2.0}
_CROP_SIDES = 40, 72
"""The network sees a word's crop with its shorter side in this range."""
_CROP_BORDER = 8
_SMALL_VIEW = 150_000
"""Views with fewer pixels come in all shapes, so they are padded to a few."""
_SMALL_TEXT_LOGIT = -1.5
"""Low, because a needless second look costs only time."""


@dataclass(frozen=True)
class ContextSettings:
    alphabet: str = WESTERN
    """The reader's."""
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

    def __post_init__(self) -> None:
        letters = self.alphabet
        if len(set(letters)) < len(letters) or letters.split() != [letters]:
            raise ValueError("the alphabet must list each character once, without spaces")


@dataclass(frozen=True)
class Search:
    """What the network saw in some views."""

    pool: Pool[LearnedCandidates]
    cores: Cores
    main: list[Evidence]
    """Of the main views."""


class ContextCrf(Detector, Extractor):
    name = "context_crf"
    Settings = ContextSettings
    settings: ContextSettings
    reduced_precision = False
    """Predict with the network in bfloat16, on a processor that has it. F can fall by 0.01."""

    def __init__(self, settings: ContextSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or ContextSettings()
        self.extraction = extraction = settings.extraction
        self.network = ContextNetwork()
        self.recogniser = PatchRecogniser()
        self.reader = Reader(settings.alphabet)
        self.potentials = CharacterPotentials(settings.colour_tolerance, _NEUTRAL)
        self.terms = LearnedTerms(self.network.channels + SHAPE_FEATURES)
        self.superpixel_potentials = SuperpixelPotentials(extraction.unary, extraction.pairwise)
        self.unread = WordConfidence(CUES)
        self.after_reading = WordConfidence(CUES + READING_CUES)
        self.to(memory_format=torch.channels_last)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its statistics in either mode: views pass alone, not in batches."""
        super().train(mode)
        self.network.eval()
        self.recogniser.eval()
        self.reader.eval()
        return self

    def reduced_layers(self) -> Iterable[nn.Module]:
        """Not the stem, where faint text is a small difference of pixels.

        Nor the reader and the recogniser: how they round would depend on the rest of the batch.
        """
        if not (self.reduced_precision and native_bfloat16(self.device)):
            return ()
        return *self.network.down.modules(), *self.network.up

    def forward(self, batch: Tensor) -> Output:
        """The text map and stroke logits of B×3×H×W floats. Both are differentiable."""
        check_batch(batch)
        with self.full_precision():
            prepared = [self.prepare(image, tiled=False) for image in to_unit(batch)]
            (search,) = self.search(prepared)
            pool = search.pool.thinned()
            verdict = self.judge(pool.candidates, search.cores, len(batch))
            text = pool.text_map(verdict.log_odds.sigmoid(), batch.shape)
            height, width = prepared[0].views[0].picture.shape[1:]
            strokes = [maps.strokes[0, :, :height, :width] for maps in search.main]
            return Output(text, torch.stack([resize(s, *batch.shape[2:]) for s in strokes]))

    def prepare(self, image: Tensor, scale: float | None = None, *, tiled: bool = True) -> Prepared:
        scales = self.settings.scales
        views = scales.pyramid(image, scale or scales.main_scale(image), tiled=tiled)
        return Prepared(image, tuple(views))

    def infer(self, batch: Sequence[Prepared], threshold: float | None = None) -> LinkedVerdict:
        """Only the candidates and cores of each part are kept, so any image fits in memory."""
        found = []
        cores: list[Cores] = []
        for search in self.search(batch, _PART_PIXELS.get(self.device.type, 16e6)):
            earlier = sum(len(part.logits) for part in cores)
            candidates = search.pool.candidates
            found.append(replace(candidates, view=candidates.view + earlier))
            cores.append(search.cores)
        candidates = LearnedCandidates.join(found)
        return self.judge(candidates[without_twins(candidates)], Cores.join(cores), len(batch))

    def search(
        self, batch: Sequence[Prepared], pixels: float = math.inf, turned: float = 0
    ) -> Iterator[Search]:
        """Looks at every scale, looks again at small text, and recognises the candidates.

        Views are taken in parts of about `pixels`. Twins may lie in different parts, so the caller
        removes them. Training passes `turned`, the share of candidates to show upside down.
        """
        scales = self.settings.scales
        for first in batches(numbered_views(batch), _pixels, pixels):
            seen = self._look([view for _, view in first])
            main = {view: seen[view] for _, view in first if is_main(view)}
            marks = dict(zip(main, moved(list(map(_small_text, main.values())), HOST), strict=True))
            members = []
            for index, view in first:
                closer = []
                if view in marks:
                    closer = scales.closer(batch[index].image, view, *map(np.asarray, marks[view]))
                own = replace(view, closer=(*view.closer, *(other.window for other in closer)))
                seen[own] = seen.pop(view)
                members += [(index, each) for each in (own, *closer)]
            for part in batches(members, _pixels, pixels):
                seen |= self._look([view for _, view in part if view not in seen])
                views = Views.join(part, self.device)
                maps = Maps.of([seen.pop(view) for _, view in part], views.pictures.sizes)
                pool = self._recognise(views, maps, turned)
                yield Search(pool, Cores.of(views, maps), list(main.values()))

    def judge(self, candidates: LearnedCandidates, cores: Cores, images: int) -> LinkedVerdict:
        """The paper's potentials, with the learned terms added."""
        settings = self.settings
        pairs = settings.influence.join(candidates)
        paper = self.potentials(candidates, pairs, images, with_pairwise=settings.paper_pairwise)
        terms = self.terms(candidates, pairs, cores.between(candidates, pairs))
        pairwise = paper.field.pairwise + settings.learned_pairwise * terms.pairwise
        graphs = replace(paper.field, unary=paper.field.unary + terms.unary, pairwise=pairwise)
        log_odds = settings.inference(graphs).log_odds
        return LinkedVerdict(candidates, pairs, replace(paper, field=graphs), log_odds, terms)

    def find(self, verdict: Any, batch: Sequence[Prepared], request: Request) -> list[Draft]:
        confidence, least = self.confidence(read=request.read), request.threshold
        least = self.least_confidence(read=request.read) if least is None else least
        linked, drafts = self.drafts(verdict)
        if request.read:
            drafts = self.read_drafts(linked, drafts, batch, request)
        chances = confidence(word_cues(linked, drafts, read=request.read)).tolist()
        judged = zip(drafts, chances, strict=True)
        return [replace(draft, confidence=chance) for draft, chance in judged if chance >= least]

    def drafts(self, verdict: LinkedVerdict) -> tuple[Linked, list[Draft]]:
        """The detected characters, and all their words, unread."""
        linked = link(verdict, self.settings.characterness, self.settings.word_link)
        sure = torch.from_numpy(linked.log_odds).sigmoid().numpy()
        return linked, drafts_of(linked.characters, sure, linked.grouping, None)

    def read_drafts(
        self, linked: Linked, drafts: Sequence[Draft], batch: Sequence[Prepared], request: Request
    ) -> list[Draft]:
        least = HOPELESS if request.threshold is None else min(HOPELESS, request.threshold)
        hopeful = compress(drafts, self.unread(word_cues(linked, drafts, read=False)) >= least)
        images = [to_host_bytes(item.image) for item in batch]
        return read_drafts(list(hopeful), images, partial(self.read, request=request))

    def read(self, lines: Sequence[Sequence[Place]], request: Request) -> list[list[Reading]]:
        return read_lines(
            self.reader, lines, request.vocabulary or _open_vocabulary(self.settings.alphabet)
        )

    def vocabulary(self, characters: str | None, words: Iterable[str] | None) -> Vocabulary:
        return Vocabulary(self.settings.alphabet, characters, words)

    def confidence(self, *, read: bool) -> WordConfidence:
        return self.after_reading if read else self.unread

    def least_confidence(self, *, read: bool) -> float:
        return self.confidence(read=read).threshold.item()

    def extractor(self) -> Extractor:
        return self

    def context_map(self, pictures: Pictures, strip: Strip) -> Pictures:
        # The network sees too far for a strip: one crop's strokes would depend on the next crop.
        crops, border = [], _CROP_BORDER
        for index, size in enumerate(pictures.sizes):
            scale = min(4, np.clip(min(size), *_CROP_SIDES) / min(size))
            crops.append(resize(pictures[index], *(max(1, round(side * scale)) for side in size)))
        seen = self.network.each([functional.pad(c, (border,) * 4, "replicate") for c in crops])
        maps = []
        for crop, evidence, size in zip(crops, seen, pictures.sizes, strict=True):
            strokes = evidence.strokes[0, :, border:, border:][:, : crop.shape[1], : crop.shape[2]]
            maps.append(resize(strokes, *size))
        return Pictures(Pictures.of(maps).pixels.sigmoid(), pictures.sizes)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights() | self.superpixel_potentials.named_weights()

    def _look(self, views: Sequence[View]) -> dict[View, Evidence]:
        pictures = [view.picture for view in views]
        if views and pictures[0].device != self.device:
            pictures = list(Pictures.of(pictures).to(self.device))
        for index, view in enumerate(views):
            if view.pixels < _SMALL_VIEW:
                size = (padded_size(side, self.network.stride) for side in view.picture.shape[1:])
                pictures[index] = self.network.padded(pictures[index], *size)
        return dict(zip(views, self.network.each(pictures), strict=True))

    def _recognise(self, views: Views, maps: Maps, turned: float) -> Pool[LearnedCandidates]:
        regions, poses = maps.propose()
        keep = views.in_charge(regions.picture, poses.centre, poses.word_height)
        regions, poses = regions[keep], poses[keep]
        if turned:
            turn = torch.rand_like(poses.certainty)[:, None] < turned
            poses = replace(poses, direction=torch.where(turn, -poses.direction, poses.direction))
        return Pool(views, regions, recognise(views, maps, regions, poses, self.recogniser))


def _small_text(seen: Evidence) -> tuple[Tensor, Tensor, Tensor]:
    """Where text is too small, where words are, and where they are low: as `Scales.closer` asks."""
    core, _, small = seen.marks[0]
    low = seen.pose[0, 2] < math.log(LOW_WORD / TYPICAL_HEIGHT)
    return small > _SMALL_TEXT_LOGIT, core > 0, low


def _pixels(member: tuple[int, View]) -> int:
    return member[1].pixels
