"""Fits the word CRF alone, on graphs that are made once. A step then takes milliseconds."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, cycle, islice
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils.data import ConcatDataset

from scenetext_torch.context.model import ContextCrf
from scenetext_torch.context.words.crf import WordPotentials, calibrated
from scenetext_torch.context.words.decoding import winners
from scenetext_torch.data.augmentation import turned
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import Sample, Samples
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.ops.threads import lanes
from scenetext_torch.training.config import SceneConfig
from scenetext_torch.training.context.config import WordFitConfig
from scenetext_torch.training.context.data import whole_scenes
from scenetext_torch.training.context.word_examples import WordExample, label_losses
from scenetext_torch.training.datamodule import ImageDataModule

_SCALES = 0.75, 1.35
"""Times the usual one. The networks have seen the photographs, but not at each scale."""
_HELD_SAMPLES = 16
_TURNED_SHARE = 0.12
_UNREAD_SHARE = 0.25
"""Of each batch."""
_STIFFNESS = 5.0
"""Keeps a calibration on few words near none."""


def word_samples(
    images: ImageDataModule, scenes: SceneConfig, config: WordFitConfig, rng: Rng
) -> Iterator[Sample]:
    """Whole photographs of all sets alike, in a random order, and then rendered scenes."""
    photographs: ConcatDataset[Sample] = ConcatDataset(
        [cast(Any, samples) for _, samples in images.crop_sources()]
    )
    rendered, count = round(config.images * config.rendered_share), len(photographs)
    for index in islice(cycle(rng.sample(range(count), count)), config.images - rendered):
        sample = photographs[index]
        yield turned(sample, rng.uniform(-1.6, 1.6)) if rng.bernoulli(_TURNED_SHARE) else sample
    yield from whole_scenes(scenes, rendered, rng)


def word_examples(
    model: ContextCrf, samples: Iterable[Sample], rng: Rng
) -> list[list[WordExample]]:
    """For each sample, its rival words unread and read."""
    examples: list[list[WordExample]] = []
    jobs = ((sample, rng.log_uniform(*_SCALES)) for sample in samples)
    with lanes() as pool:
        for part in batched(jobs, _HELD_SAMPLES):
            examples += pool.map(lambda job: _unread_and_read(model, *job), part)
    return examples


def _unread_and_read(model: ContextCrf, sample: Sample, zoom: float) -> list[WordExample]:
    with model.predicting():
        batch = [model.prepare(sample.image, zoom * model.settings.scales.main_scale(sample.image))]
        crf = model.detect_characters(batch)
        graphs = (model.word_graph(crf, batch, DetectOptions(read=own)) for own in (False, True))
        return [WordExample.of(graph, sample.truth.words) for graph in graphs]


def fit_words(
    model: ContextCrf, examples: Sequence[Sequence[WordExample]], config: WordFitConfig, rng: Rng
) -> None:
    torch.manual_seed(rng.getrandbits(32))
    potentials = model.word_potentials
    if config.from_scratch:
        potentials.load_state_dict(WordPotentials().state_dict())
    rate = config.learning_rate
    optimizer = torch.optim.AdamW(potentials.parameters(), rate, weight_decay=config.weight_decay)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.steps)
    for _ in range(config.steps):
        chosen = rng.choices(examples, k=config.batch_size)
        batch = WordExample.join([own[not rng.bernoulli(_UNREAD_SHARE)] for own in chosen])
        loss = batch.loss(potentials, model.settings.words.inference, config.noise)
        optimizer.zero_grad()
        (loss / config.batch_size).backward()
        torch.nn.utils.clip_grad_norm_(potentials.parameters(), 2)
        optimizer.step()
        scheduler.step()


def calibrate_words(model: ContextCrf, held_back: Samples) -> None:
    """Temperature scaling (Guo et al., 2017) with biases, on the words that win their places."""
    potentials, rows = model.word_potentials, []
    neutral = WordPotentials().calibration.to(model.device)
    potentials.calibration.copy_(neutral)
    for sample in (held_back[k] for k in range(len(held_back))):
        with model.predicting():
            batch = [model.prepare(sample.image)]
            graph = model.word_graph(model.detect_characters(batch), batch, DetectOptions())
            beliefs = model.infer_words(graph)
            best = winners(graph, beliefs.exp().cpu().numpy()).tolist()
            rows.append((beliefs[best], WordExample.of(graph, sample.truth.words).allowed[best]))
    beliefs, allowed = map(torch.cat, zip(*rows, strict=True))
    fitted = neutral.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([fitted], max_iter=50, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = label_losses(calibrated(beliefs, fitted), allowed).sum()
        (loss := loss + _STIFFNESS * (fitted - neutral).square().sum()).backward()
        return loss.detach()

    optimizer.step(closure)
    potentials.calibration.copy_(fitted.detach())
