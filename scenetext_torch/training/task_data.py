"""What the data modules of all tasks share."""

from collections.abc import Callable, Iterator
from typing import Any

import pytorch_lightning as pl
from torch.utils.data import DataLoader, DistributedSampler
from tqdm import tqdm

from scenetext_torch.data.truth import Sample, Samples
from scenetext_torch.training.datamodule import ImageDataModule, SplitName, checked


class TaskDataModule(pl.LightningDataModule):
    """Turns labelled images into the batches that one task learns from."""

    def __init__(self, images: ImageDataModule) -> None:
        super().__init__()
        self.images = images

    @property
    def world(self) -> tuple[int, int]:
        """This process's rank, and the count of processes."""
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def epoch(self) -> int:
        return self.trainer.current_epoch if self.trainer else 0

    def own_share(self, indices: range) -> range:
        """This process's part. Training needs a length that the processes divide evenly."""
        rank, processes = self.world
        return indices[rank::processes]

    def prepared[Result](
        self, split: SplitName, transform: Callable[[Sample], Result], others: Samples | None = None
    ) -> Iterator[Result]:
        """`transform` of each sample of a split, or of `others` for it, with a progress bar."""
        samples = self.images.dataset(split) if others is None else others
        loader = self.images.transformed(samples, transform, batch_size=1)
        quiet = not (self.trainer and self.trainer.progress_bar_callback)
        for batch in tqdm(loader, f"Preparing {split} images", leave=False, disable=quiet):
            yield from checked(batch)

    def shuffled(self, examples: Any, batch_size: int, collate: Any) -> DataLoader[Any]:
        """This process's batches. Their order depends only on the seed and the epoch."""
        rank, processes = self.world
        order: Any = DistributedSampler(examples, processes, rank, seed=1000 * self.images.seed)
        order.set_epoch(self.epoch)
        return DataLoader(examples, batch_size, sampler=order, collate_fn=collate)

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        """The model moves what it needs, joined into few tensors."""
        return batch
