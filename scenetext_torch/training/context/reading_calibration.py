"""Fits what follows the reader's network: its prior, and the confidence in given boxes' text."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.reader.confidence import given_text_cues
from scenetext_torch.reader.crops import RectifiedCrop
from scenetext_torch.reader.network import UPRIGHT
from scenetext_torch.reader.reading import TextRegion
from scenetext_torch.training.datamodule import ImageDataModule, RenderedDataModule
from scenetext_torch.training.reader.config import ReaderConfig
from scenetext_torch.training.reader.language import fit_language, lexicon_frequencies
from scenetext_torch.training.reader.rendered import RenderedLines
from scenetext_torch.training.reader.samples import ReaderSample
from scenetext_torch.training.reader.validation import reads_as, true_words

_FEWEST = 10
"""With fewer right or fewer wrong words than this, the confidence is left as it is."""


def fit_decoding(
    model: ContextCrf, config: ReaderConfig, rendered: RenderedLines, images: ImageDataModule
) -> None:
    """On fresh rendered lines, and the held-back words of the sets that the reader learned from."""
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
        regions = [TextRegion(patch.image, patch.word.quad) for patch in patches]
        readings = [reading for reading, _ in model.read_given(regions, DetectOptions())]
    cues = given_text_cues(readings)
    known, pairs = np.isfinite(cues).all(1), zip(readings, patches, strict=True)
    right = np.array([reads_as(own.text, patch.word) for own, patch in pairs], bool)[known]
    if min(right.sum(), (~right).sum()) >= _FEWEST:
        fit = LogisticRegression(max_iter=1000).fit(cues[known], right)
        model.text_confidence.weights.copy_(torch.from_numpy(np.append(fit.coef_, fit.intercept_)))
