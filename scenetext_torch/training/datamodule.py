"""The data modules that `configs/data` builds. Their loaders yield lists of labelled `Sample`s."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

import pytorch_lightning as pl
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset

from scenetext_torch.data.rendering import RenderedScenes, Style
from scenetext_torch.data.sets import BOX_PROTOCOLS, DATA_SETS
from scenetext_torch.data.truth import Sample, Samples
from scenetext_torch.errors import InputError
from scenetext_torch.ops.transfers import PackedTensors, to_device
from scenetext_torch.settings import override
from scenetext_torch.training.config import SceneConfig
from scenetext_torch.training.workers import worker_options

SplitName = Literal["training", "validation", "test"]
_CACHED_BYTES = 2**30
_USERS_SHARE = 0.5
"""Of the training crops, on a single real set. The rest are rendered."""


class ImageDataModule(pl.LightningDataModule):
    """Labelled images in three splits. A subclass supplies `read`."""

    protocols: tuple[str, ...] = BOX_PROTOCOLS
    """The word protocols that fit. The first one chooses the best checkpoint of `swt_crf`."""
    name: str
    seed = 0

    def __init__(self, name: str, batch_size: int, workers: int) -> None:
        super().__init__()
        self.name, self.batch_size, self.workers = name, batch_size, workers
        self.limit: int | None = None
        """At most this many images of each split."""
        self._splits: dict[str, Samples] = {}

    def read(self, split: SplitName) -> Samples:
        raise NotImplementedError

    def dataset(self, split: SplitName) -> Samples:
        if split not in self._splits:
            samples: Any = self.read(split)
            if not len(samples):
                raise InputError(f"the {split} part of {self.name} has no images")
            self._splits[split] = Subset(samples, range(len(samples))[: self.limit])
        return self._splits[split]

    def crop_sources(self) -> list[tuple[float, Samples]]:
        """Each set's share of the context network's crops, and its training images."""
        return [(_USERS_SHARE, CachedSamples(self.dataset("training")))]

    def word_sources(self) -> list[tuple[float, Samples]]:
        """The same for the reader's words."""
        return [(_USERS_SHARE, self.dataset("training"))]

    def reading_sets(self, *, trained_on: bool = False) -> dict[str, Samples]:
        """The held-back images whose words validate the reader: all, or of sets it learns from."""
        return {self.name: self.dataset("validation")}

    def train_dataloader(self) -> DataLoader[Sample]:
        return self._loader(self.dataset("training"), self.batch_size, shuffle=True)

    def val_dataloader(self) -> DataLoader[Sample]:
        return self._loader(self.dataset("validation"), self.batch_size)

    def test_dataloader(self) -> DataLoader[Sample]:
        return self._loader(self.dataset("test"), self.batch_size)

    def transformed[Transformed](
        self,
        samples: Any,
        transform: Callable[[Sample], Transformed],
        batch_size: int | None = None,
    ) -> DataLoader[Transformed | InputError]:
        """Lists of `transform(sample)`, done in workers. Pass each list through `checked`."""
        return self._loader(_Transformed(samples, transform), batch_size or self.batch_size)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Any:
        """Lightning cannot rebuild a frozen dataclass, and would copy each tensor apart."""
        return to_device(batch, device)

    def _loader(self, dataset: Any, batch_size: int, shuffle: bool = False) -> DataLoader[Any]:
        collate: Any = PackedTensors.of if self.workers else list
        return DataLoader(
            dataset, batch_size, shuffle, **worker_options(self.workers), collate_fn=collate
        )


class DatasetDataModule(ImageDataModule):
    """A public set, or with the name `folder` a user's own."""

    def __init__(
        self, name: str, root: str | Path, batch_size: PositiveInt = 4, workers: NonNegativeInt = 0
    ) -> None:
        if name not in DATA_SETS:
            raise InputError(f"there is no data set {name!r}; choose from {', '.join(DATA_SETS)}")
        super().__init__(name, batch_size, workers)
        self.root, self.protocols = Path(root).expanduser(), DATA_SETS[name].protocols

    def read(self, split: SplitName) -> Samples:
        if split == "test":
            return DATA_SETS[self.name].test(self.root)
        return getattr(self._training, split)

    @cached_property
    def _training(self) -> Any:
        return DATA_SETS[self.name].training(self.root)


class MixtureDataModule(ImageDataModule):
    """Several public sets, each in the folder of its name or in those that `folders` lists."""

    protocols = ("iou",)

    def __init__(
        self,
        root: str | Path,
        shares: dict[str, float],
        word_shares: dict[str, float],
        validate_on: list[str],
        read_on: list[str] | None = None,
        folders: dict[str, list[str]] | None = None,
        name: Literal["mixture"] = "mixture",
        batch_size: PositiveInt = 4,
        workers: NonNegativeInt = 0,
    ) -> None:
        super().__init__(name, batch_size, workers)
        self.shares, self.word_shares = shares, word_shares
        self.validate_on, self.read_on = validate_on, read_on or []
        self._members = {}
        for own in {*shares, *word_shares, *validate_on, *self.read_on}:
            first, *further = (Path(root, part) for part in (folders or {}).get(own, [own]))
            roots = first, *(path for path in further if path.expanduser().exists())
            self._members[own] = [DatasetDataModule(own, path) for path in roots]

    def member(self, name: str, split: SplitName) -> Samples:
        """Each folder is split alone, so a further one moves no image of the first."""
        return ConcatDataset([cast(Any, part.dataset(split)) for part in self._members[name]])

    def read(self, split: SplitName) -> Samples:
        if split != "validation":
            raise InputError("data=mixture can only be scored with split=validation")
        return ConcatDataset([cast(Any, self.member(name, split)) for name in self.validate_on])

    def crop_sources(self) -> list[tuple[float, Samples]]:
        return [
            (share, CachedSamples(self.member(n, "training"))) for n, share in self.shares.items()
        ]

    def word_sources(self) -> list[tuple[float, Samples]]:
        return [(share, self.member(name, "training")) for name, share in self.word_shares.items()]

    def reading_sets(self, *, trained_on: bool = False) -> dict[str, Samples]:
        names = (name for name in self.read_on if name in self.word_shares or not trained_on)
        return {name: self.member(name, "validation") for name in names}


class RenderedDataModule(ImageDataModule):
    """Scenes from the renderer, which needs no files."""

    def __init__(
        self,
        training_scenes: PositiveInt = 96,
        validation_scenes: PositiveInt = 32,
        test_scenes: PositiveInt = 100,
        fonts: str | None = None,
        backgrounds: str | None = None,
        words: str | None = None,
        alphabet: str | None = None,
        style: dict[str, Any] | None = None,
        name: Literal["rendered"] = "rendered",
        root: Any = None,
        batch_size: PositiveInt = 4,
        workers: NonNegativeInt = 0,
    ) -> None:
        if root is not None:
            raise InputError(
                "data.root has no effect on rendered scenes; name the data too, as in data=folder"
            )
        super().__init__(name, batch_size, workers)
        self.alphabet = alphabet
        self.scenes = SceneConfig(
            fonts, backgrounds, words, override(Style(), style or {}, "data.style")
        )
        self.counts = {
            "training": training_scenes,
            "validation": validation_scenes,
            "test": test_scenes,
        }

    def read(self, split: SplitName) -> Samples:
        seed = f"{split} {self.seed if split == 'training' else ''}"  # The rest never change.
        return RenderedScenes(self.scenes.renderer(self.alphabet), seed, self.counts[split])

    def word_sources(self) -> list[tuple[float, Samples]]:
        return []


class CachedSamples:
    """Samples that stay in memory once they have been read, as far as `_CACHED_BYTES` allows."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._bytes = samples, 0
        self._cache: dict[int, Sample] = {}

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        sample = self._samples[index]
        if self._bytes < _CACHED_BYTES:
            self._cache[index], self._bytes = sample, self._bytes + sample.image.numel()
        return sample


def checked[Transformed](batch: list[Transformed | InputError]) -> Iterator[Transformed]:
    """Raises a worker's error here, where its message is not buried in a traceback."""
    for item in batch:
        if isinstance(item, InputError):
            raise item
        yield item


@dataclass(frozen=True)
class _Transformed[Transformed](Dataset[Transformed | InputError]):
    samples: Samples
    transform: Callable[[Sample], Transformed]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Transformed | InputError:
        try:
            return self.transform(self.samples[index])
        except InputError as error:
            return error
