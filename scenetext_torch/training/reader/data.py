"""The reader's batches: rendered and real samples, which fill a strip of one width."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch.utils.data import Dataset

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.reader.crops import COLUMN, GAP
from scenetext_torch.training.reader.losses import ReaderBatch, reader_batch
from scenetext_torch.training.reader.real import WordPatch
from scenetext_torch.training.reader.rendered import RenderedLines
from scenetext_torch.training.reader.samples import ReaderSample

SAMPLE_COLUMNS = 48
"""About the mean width of a sample."""
_MISFITS = 3
"""A batch is full once this many samples have not fitted."""


@dataclass(frozen=True)
class ReaderBatches(Dataset[ReaderBatch]):
    """Each depends only on the seed and its index."""

    rendered: RenderedLines
    real: Sequence[tuple[float, Sequence[WordPatch]]]
    """Each real set's share of the samples, and its words."""
    seed: str

    def __getitem__(self, index: int) -> ReaderBatch:
        rng, misfits = Rng(f"{self.seed} {index}"), 0
        samples: list[ReaderSample] = []
        room = columns = self.rendered.config.batch_size * SAMPLE_COLUMNS
        while misfits < _MISFITS or not samples:
            sample = self.sample(rng)
            if sample.crop.columns + GAP <= room:
                samples.append(sample)
                room -= sample.crop.columns + GAP
            else:
                misfits += 1
        return reader_batch(samples, self.rendered.alphabet, columns)

    def sample(self, rng: Rng) -> ReaderSample:
        draw, rendered = rng.random(), self.rendered
        for share, patches in self.real:
            if patches and (draw := draw - share) < 0:
                return rng.choice(patches).sample(
                    rng, rendered.stretch, rendered.config.turned_share
                )
        return rendered.sample(rng)


def recoloured(batch: ReaderBatch, rng: Rng) -> ReaderBatch:
    """With its channels in another order, and some of its crops as negatives."""
    strip = batch.strip
    pixels = strip.pixels.permute(0, 2, 3, 1)[..., rng.sample(range(3), 3)]
    signs = pixels.new_tensor(rng.choices((1, -1), (4, 1), k=strip.count + 1))
    pixels = pixels * signs[strip.word].repeat_interleave(COLUMN)[:, None]
    return batch._replace(strip=replace(strip, pixels=pixels.permute(0, 3, 1, 2)))
