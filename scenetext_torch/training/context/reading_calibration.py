"""Fits all that follows the reader's network: its prior, and the confidences that it feeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from scenetext_torch.context.confidence import detected_text_cues
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.metrics.matching import pair_polygons
from scenetext_torch.reader.confidence import DETECTED, GIVEN, given_text_cues
from scenetext_torch.reader.crops import RectifiedCrop
from scenetext_torch.reader.network import UPRIGHT
from scenetext_torch.reader.reading import TextRegion
from scenetext_torch.training.context.calibration import Outcomes, calibrate, fit_logistic
from scenetext_torch.training.datamodule import ImageDataModule, RenderedDataModule
from scenetext_torch.training.reader.config import ReaderConfig
from scenetext_torch.training.reader.language import fit_language, lexicon_frequencies
from scenetext_torch.training.reader.rendered import RenderedLines
from scenetext_torch.training.reader.samples import ReaderSample
from scenetext_torch.training.reader.validation import reads_as, true_words


def fit_decoding(
    model: ContextCrf, config: ReaderConfig, rendered: RenderedLines, images: ImageDataModule
) -> None:
    """The prior, and the confidence in the text of given boxes.

    On fresh rendered lines, and the held-back words of the sets that the reader learned from.
    """
    rng, stretch = Rng(f"decoding {images.seed}"), model.settings.reader.stretch
    held_back = images.reading_sets(trained_on=True).values()
    patches = [patch for samples in held_back for patch in true_words(samples)]
    samples = [rendered.sample(rng) for _ in range(config.language_samples)]
    for patch in patches:
        crop = RectifiedCrop.cut(patch.image, patch.word.quad, stretch)
        samples.append(ReaderSample(crop, UPRIGHT, patch.word))
    if rendered.vocabularies:
        model.language.set_words(lexicon_frequencies(rendered.vocabularies))
        fit_language(model.language, model.reader, samples)
    if isinstance(images, RenderedDataModule):
        return  # Its words would make every confidence too high.
    with model.predicting():
        regions = [[TextRegion(patch.image, patch.word.quad)] for patch in patches]
        readings = [reading for (reading,) in model.read(regions, DetectOptions())]
        right = [
            reads_as(own.text, patch.word) for own, patch in zip(readings, patches, strict=True)
        ]
    _fit(model.text_confidence.weights[GIVEN], given_text_cues(readings), right)


def refit_confidences(model: ContextCrf, images: ImageDataModule) -> None:
    """Those of detected words, for a new reader that no epoch of training follows."""
    if isinstance(images, RenderedDataModule):
        return
    photographs, outcomes = images.dataset("validation"), []
    for sample in (photographs[k] for k in range(len(photographs))):
        with model.predicting():
            outcomes.append(
                Outcomes.both(model, model.prepare(sample.image), sample.truth.words)[1]
            )
    calibrate(model.after_reading, outcomes)
    calibrate_detected_text(model, outcomes)


def calibrate_detected_text(model: ContextCrf, outcomes: Sequence[Outcomes]) -> None:
    """On the reported words of labelled texts. One that matches no true word is wrong."""
    words, right = [], []
    for image in (own for own in outcomes if any(word.text for word in own.truth)):
        truth = [replace(word, ignored=word.ignored or word.line) for word in image.truth]
        owner, counted = pair_polygons(truth, image.words, spelling=False)
        for word, chance, true, counts in zip(
            image.hypotheses, model.after_reading(image.cues), owner, counted, strict=True
        ):
            if counts and chance >= model.after_reading.threshold.item():
                words.append(replace(word, confidence=chance))
                right.append(true >= 0 and reads_as("".join(word.letters), truth[true]))
    _fit(model.text_confidence.weights[DETECTED], detected_text_cues(words), right)


def _fit(weights: Tensor, cues: np.ndarray, right: Sequence[bool]) -> None:
    known = np.isfinite(cues).all(1)
    fit_logistic(weights, cues[known], np.array(right, bool)[known])
