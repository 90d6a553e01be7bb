"""CRFs over characters, words and superpixels, on the evidence of one small network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from scenetext_torch.context.backbone import ContextNetwork, DenseMaps, NetworkSettings
from scenetext_torch.context.candidates import SHAPE_FEATURES, ProposalSettings, recognise
from scenetext_torch.context.linking import LinkedCrfOutput, link
from scenetext_torch.context.potentials import LearnedCandidates, LearnedTerms, Terms
from scenetext_torch.context.pyramid import Pyramid
from scenetext_torch.context.recogniser import PatchRecogniser
from scenetext_torch.context.scan import Scan, network_inputs, scan_in_parts, scan_views
from scenetext_torch.context.text_kernels import TextKernels
from scenetext_torch.context.words.contests import contests_of
from scenetext_torch.context.words.crf import (
    WordPotentials,
    WordSettings,
    calibrated,
    word_log_odds,
)
from scenetext_torch.context.words.cues import character_cues
from scenetext_torch.context.words.decoding import reported, word_list
from scenetext_torch.context.words.graph import WordGraph
from scenetext_torch.context.words.reading import WordReader, unread_hypotheses
from scenetext_torch.crf import Schedule
from scenetext_torch.detection.assembly import BoxMargin
from scenetext_torch.detection.explanation import Contests
from scenetext_torch.detection.graph import InfluenceField, Pairs, non_maximum_suppression
from scenetext_torch.detection.pool import CandidatePool, PreparedImage, image_of_pass, passes_of
from scenetext_torch.detection.potentials import CharacterPotentials, Potentials
from scenetext_torch.detection.words import WordHypothesis
from scenetext_torch.errors import InputError
from scenetext_torch.inference.detector import DetectOptions, Detector
from scenetext_torch.inference.given_boxes import given_quads
from scenetext_torch.inference.model import Output, check_batch, eagerly
from scenetext_torch.inference.word_tensors import word_tensors
from scenetext_torch.ops.image_batch import ImageBatch
from scenetext_torch.ops.layers import native_bfloat16
from scenetext_torch.ops.resampling import resize, to_host_bytes, to_unit
from scenetext_torch.reader.alphabet import EUROPEAN, UNKNOWN
from scenetext_torch.reader.confidence import TextConfidence, given_text_cues
from scenetext_torch.reader.decoding import Vocabulary
from scenetext_torch.reader.differentiable import WordLogits, read_logits, spelling_losses
from scenetext_torch.reader.language import LanguageModel, Prior
from scenetext_torch.reader.network import Reader, ReaderSettings
from scenetext_torch.reader.reading import (
    Framing,
    Reading,
    ReadLines,
    Rereading,
    TextRegion,
    read_lines,
)
from scenetext_torch.superpixel.extractor import Extractor, ExtractorSettings
from scenetext_torch.superpixel.strip import Strip

_open_vocabulary = cache(Vocabulary)
_INITIAL_WEIGHTS = {"size_tolerance": 0.2, "confidence_sharpness": 2.0}
_CROP_SIDES = 40, 72
"""The network sees a word's crop with its shorter side in this range."""
_CROP_BORDER = 8
_REREADING = Rereading(first=Framing(0.75))
_GIVEN_REREADING = Rereading(
    framings=(Framing(1.3), Framing(0.75), Framing(1.2, 0.1), Framing(1.0, -0.08))
)
_EXTRACTION = ExtractorSettings(
    most_pixels=60_000, steepest=0.12, size_power=0.75, inference=Schedule(4, 0.3, temperature=0.0)
)


@dataclass(frozen=True)
class ContextSettings:
    alphabet: str = EUROPEAN
    """The reader's."""
    network: NetworkSettings = field(default_factory=NetworkSettings)
    reader: ReaderSettings = field(default_factory=ReaderSettings)
    scales: Pyramid = field(default_factory=Pyramid)
    proposals: ProposalSettings = field(default_factory=ProposalSettings)
    nms_iou: float = 0.6
    influence: InfluenceField = field(default_factory=lambda: InfluenceField(3.5, height_ratio=0.3))
    colour_tolerance: float = 0.2
    paper_pairwise: bool = True
    learned_pairwise: bool = True
    inference: Schedule = field(default_factory=lambda: Schedule(8, 0.4))
    characterness: float = -1.0
    """The log-odds over which a candidate is a character. The word CRF has the last say."""
    word_link: float = 0.0
    """The log-odds over which a link joins two characters."""
    upright_prior: float = 5.0
    """The log-odds that level text is not upside down."""
    words: WordSettings = field(default_factory=WordSettings)
    rereading: Rereading = _REREADING
    """Of detected words, which already have rivals from their lines and from further passes."""
    given_rereading: Rereading = _GIVEN_REREADING
    """Of given boxes, which may be loose or tight."""
    margin: BoxMargin = field(default_factory=lambda: BoxMargin(share=0.12))
    extraction: ExtractorSettings = _EXTRACTION

    def __post_init__(self) -> None:
        letters = self.alphabet
        if len(set(letters)) < len(letters) or letters.split() != [letters]:
            raise ValueError("the alphabet must list each character once, without spaces")


class ContextCrf(Detector, Extractor):
    name = "context_crf"
    Settings = ContextSettings
    settings: ContextSettings
    reduced_precision = False
    """Predict with the network in bfloat16, on a processor that has it. F can fall by 0.01."""

    def __init__(self, settings: ContextSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or ContextSettings()
        self.network = ContextNetwork(settings.network)
        self.recogniser = PatchRecogniser()
        self.reader = Reader(settings.alphabet, settings.reader)
        self.language = LanguageModel()
        self.text_confidence = TextConfidence()
        self.potentials = CharacterPotentials(settings.colour_tolerance, _INITIAL_WEIGHTS)
        self.terms = LearnedTerms(self.network.channels + SHAPE_FEATURES)
        self.build_extractor(settings.extraction)
        self.word_potentials = WordPotentials()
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
        """The text map, stroke logits and unread words of B×3×H×W floats."""
        eagerly(check_batch)(batch)
        with self.full_precision():
            images, pictures = eagerly(self._main_views)(to_unit(batch))
            return eagerly(self._through_crf)(images, self.network(pictures))

    def _main_views(self, batch: Tensor) -> tuple[list[PreparedImage], Tensor]:
        images = [self.prepare(image, tiled=False) for image in batch]
        return images, torch.stack(network_inputs(self.network, [own.views[0] for own in images]))

    def _through_crf(self, images: Sequence[PreparedImage], main: DenseMaps) -> Output:
        each = map(DenseMaps, *(maps.split(1) for maps in main))
        known = dict(zip((own.views[0] for own in images), each, strict=True))
        passes = passes_of(images)
        scan = scan_views(self.network, self.settings.scales, passes, known=known)
        pool = self.propose(scan).after_nms(self.settings.nms_iou)
        crf = self.infer(pool.candidates, TextKernels.of(scan.views, scan.maps), len(passes))
        size, (height, width) = images[0].size, images[0].views[0].picture.shape[1:]
        text = pool.text_map(crf.log_odds.sigmoid(), (len(images), 1, *size))
        strokes = resize(main.strokes[:, 0, :height, :width], *size)[:, None]
        graph = self.word_graph(crf, images, DetectOptions(read=False))
        marginals = self.infer_words(graph)
        words = word_list(graph, marginals.detach().exp().cpu().numpy())
        logits, margin = word_log_odds(marginals), self.settings.margin
        tensors = word_tensors(words, margin, logits, graph.cues, crf.candidates.evidence)
        return Output(text, strokes, tensors)

    @property
    def alphabet(self) -> tuple[str, ...]:
        """What each class of `read_logits` writes: first CTC's blank, which writes nothing."""
        return "", UNKNOWN, " ", *self.settings.alphabet

    def read_logits(self, batch: Tensor, quads: Sequence[ArrayLike]) -> WordLogits:
        """The reader's CTC logits for some words of B×3×H×W floats, differentiable in those.

        `quads` has each image's N×4×2 corners, clockwise from the text's top left, or N×4 boxes.
        """
        check_batch(batch)
        if len(quads) != len(batch):
            raise InputError(f"quads needs an entry for each of the {len(batch)} images")
        with self.full_precision():
            return read_logits(self.reader, to_unit(batch), [*map(given_quads, quads)])

    def reading_loss(
        self, batch: Tensor, quads: Sequence[Any], texts: Sequence[Sequence[str]]
    ) -> Tensor:
        """For each word of `read_logits`, minus the log-probability that it reads as its text."""
        if any(isinstance(own, str) for own in texts) or [*map(len, texts)] != [*map(len, quads)]:
            raise InputError("texts needs a list for each image, with a text for each of its quads")
        found = self.read_logits(batch, quads)
        return spelling_losses(found, [*chain(*texts)], self.settings.alphabet)

    def prepare(
        self, image: Tensor, scale: float | None = None, *, tiled: bool = True
    ) -> PreparedImage:
        scales = self.settings.scales
        scale, pyramid = scale or scales.main_scale(image), partial(scales.pyramid, tiled=tiled)
        further = (pyramid(image, scale * own, first=False) for own in scales.further_passes)
        views = pyramid(image, scale, first=True)
        return PreparedImage(image, views, further_passes=tuple(further))

    def propose(self, scan: Scan, turned: float = 0) -> CandidatePool[LearnedCandidates]:
        """The recognised candidates of some views. Training shows a share `turned` upside down."""
        views, maps = scan.views, scan.maps
        regions, poses = maps.propose(self.settings.proposals)
        keep = views.in_valid_region(regions.picture, poses.centre, poses.word_height)
        regions, poses = regions[keep], poses[keep]
        if turned:
            turn = torch.rand_like(poses.certainty)[:, None] < turned
            poses = replace(poses, direction=torch.where(turn, -poses.direction, poses.direction))
        candidates = recognise(views, maps, regions, poses, self.recogniser)
        return CandidatePool(views, regions, candidates)

    def score(
        self, candidates: LearnedCandidates, kernels: TextKernels, images: int
    ) -> tuple[Pairs, Potentials, Terms]:
        """The graph, and Pan et al.'s potentials with the learned terms added."""
        settings = self.settings
        pairs = settings.influence.join(candidates)
        paper = self.potentials(candidates, pairs, images, with_pairwise=settings.paper_pairwise)
        terms = self.terms(candidates, pairs, kernels.between(candidates, pairs))
        pairwise = paper.field.pairwise + settings.learned_pairwise * terms.pairwise
        graphs = replace(paper.field, unary=paper.field.unary + terms.unary, pairwise=pairwise)
        return pairs, replace(paper, field=graphs), terms

    def infer(
        self, candidates: LearnedCandidates, kernels: TextKernels, images: int
    ) -> LinkedCrfOutput:
        """Sum-product belief propagation over the candidates."""
        pairs, potentials, terms = self.score(candidates, kernels, images)
        log_odds = self.settings.inference(potentials.field).log_odds
        return LinkedCrfOutput(candidates, pairs, potentials, log_odds, terms)

    def detect_characters(self, batch: Sequence[PreparedImage]) -> LinkedCrfOutput:
        """`forward`'s stages. Only each part's candidates and kernels stay, so any image fits."""

        def search(scan: Scan) -> tuple[LearnedCandidates, TextKernels]:
            return self.propose(scan).candidates, TextKernels.of(scan.views, scan.maps)

        passes, found = passes_of(batch), []
        kernels: list[TextKernels] = []
        for own, kernel in scan_in_parts(self.network, self.settings.scales, passes, search):
            found.append(replace(own, view=own.view + sum(len(k.logits) for k in kernels)))
            kernels.append(kernel)
        candidates = LearnedCandidates.join(found)
        candidates = candidates[candidates.image.argsort(stable=True)]
        candidates = candidates[non_maximum_suppression(candidates, self.settings.nms_iou)]
        return self.infer(candidates, TextKernels.join(kernels), len(passes))

    def find_words(
        self, crf: LinkedCrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> list[WordHypothesis]:
        """The word CRF's choice among the rival words."""
        graph = self.word_graph(crf, batch, options)
        least = self.least_confidence() if options.threshold is None else options.threshold
        return reported(graph, self.infer_words(graph).exp().cpu().numpy(), least)

    def contests(
        self, crf: LinkedCrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> Contests:
        graph = self.word_graph(crf, batch, options)
        both = (self.infer_words(graph, context=own).exp().cpu().numpy() for own in (False, True))
        return contests_of(graph, *both)

    def word_graph(
        self, crf: LinkedCrfOutput, batch: Sequence[PreparedImage], options: DetectOptions
    ) -> WordGraph:
        """Links the characters into lines, reads those, and cuts them into rival words."""
        settings, image = self.settings, image_of_pass(batch)
        linked = link(crf, settings.characterness, settings.word_link, settings.upright_prior)
        prior = self.language.prior() if options.read else None
        if options.read:
            pictures = [to_host_bytes(item.image) for item in batch]
            own, odds = image[linked.characters.image.numpy()], settings.words.reread_odds
            read = self._line_reader(options, prior)
            words = WordReader(linked, own, pictures, read, settings.rereading, odds).hypotheses()
        else:
            words = unread_hypotheses(linked)
        cues = character_cues(crf.candidates, crf.log_odds)
        return WordGraph.of(words, cues, image, settings.margin, prior)

    def infer_words(self, graph: WordGraph, *, context: bool = True) -> Tensor:
        """W×3 log-marginals or, without `context`, what each word's own cues say."""
        potentials, edges = self.word_potentials, torch.from_numpy(graph.edges).to(self.device)
        field = potentials(graph.cues, edges, graph.pair_cues)
        scores, settings = field.unary, self.settings.words
        if context:
            scores = scores.lerp(settings.inference(field).log_nodes, settings.context_weight)
        return calibrated(scores, potentials.calibration)

    def _line_reader(self, options: DetectOptions, prior: Prior | None) -> ReadLines:
        settings = self.settings
        vocabulary = options.vocabulary or _open_vocabulary(
            settings.alphabet, unknown=settings.reader.writes_unknown
        )
        spell = partial(vocabulary.spell, prior=prior)
        return lambda lines, rereading: read_lines(self.reader, lines, spell, rereading)

    def read_given(
        self, regions: Sequence[TextRegion], options: DetectOptions
    ) -> list[tuple[Reading, float]]:
        read = self._line_reader(options, self.language.prior())
        found = read([[region] for region in regions], self.settings.given_rereading)
        readings = [reading for (reading,) in found]
        chances = self.text_confidence(given_text_cues(readings)).tolist()
        return list(zip(readings, chances, strict=True))

    def vocabulary(self, characters: str | None, words: Iterable[str] | None) -> Vocabulary:
        return Vocabulary(
            self.settings.alphabet, characters, words, unknown=self.settings.reader.writes_unknown
        )

    def least_confidence(self) -> float:
        return self.settings.words.least_confidence

    def extract_strokes(self, crops: Iterable[Tensor]) -> list[np.ndarray]:
        return self.extract(crops)

    def context_map(self, pictures: ImageBatch, strip: Strip) -> ImageBatch:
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
        return ImageBatch(ImageBatch.of(maps).pixels.sigmoid(), pictures.sizes)

    def named_weights(self) -> dict[str, float]:
        return self.potentials.named_weights() | self.superpixel_potentials.named_weights()
