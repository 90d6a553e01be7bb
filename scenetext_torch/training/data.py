"""The data that a config names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from torch.utils.data import ConcatDataset, DataLoader, Dataset

from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.sets import BOX_PROTOCOLS, DATA_SETS
from scenetext_torch.data.splits import Split
from scenetext_torch.data.truth import Sample, Samples
from scenetext_torch.errors import InputError
from scenetext_torch.models.settings import override
from scenetext_torch.transfers import Parcel

Item = TypeVar("Item")
_KEPT_BYTES = 2**30


@dataclass(frozen=True)
class Data:
    config: Mapping[str, Any]
    seed: int = 0
    _parts: dict[str, Samples] = field(default_factory=dict, init=False, repr=False)
    _kept: dict[str, Samples] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.config["name"] not in ("rendered", "mixture", *DATA_SETS):
            raise InputError(f"there is no data set {self.config['name']!r}")

    @property
    def protocols(self) -> tuple[str, ...]:
        """The word protocols that fit. The first one chooses the best checkpoint."""
        name = self.config["name"]
        if name in DATA_SETS:
            return DATA_SETS[name].protocols
        return BOX_PROTOCOLS if name == "rendered" else ("iou",)

    def real_sets(self, shares: str = "shares") -> list[tuple[float, Samples]]:
        """The training images of each set, with its share of examples. The rest are rendered."""
        mixed = self.config["name"] == "mixture"
        sets = self.config[shares] if mixed else {self.config["name"]: 0.5}
        for name in sets.keys() - self._kept:
            self._kept[name] = Kept((self._member(name) if mixed else self).part("training"))
        return [(share, self._kept[name]) for name, share in sets.items()]

    def _member(self, name: str) -> "Data":
        return Data({"name": name, "root": self._root / name})

    def part(self, name: str) -> Samples:
        """`training`, `validation` or `test`."""
        if name not in self._parts:
            self._parts[name] = self._read(name)
        return self._parts[name]

    @property
    def _root(self) -> Path:
        return Path(str(self.config["root"])).expanduser()

    @cached_property
    def _split(self) -> Split:
        return DATA_SETS[self.config["name"]].training(self._root)

    def _read(self, name: str) -> Samples:
        if name not in ("training", "validation", "test"):
            raise InputError(f"split must be training, validation or test, not {name!r}")
        config = self.config
        samples: Samples
        if config["name"] == "rendered":
            # Only the scenes to train on change with the seed.
            seed = f"{name} {self.seed if name == 'training' else ''}"
            samples = RenderedScenes(renderer(config), seed, config[f"{name}_scenes"])
        elif config["name"] == "mixture":
            if name != "validation":
                raise InputError("data=mixture can only be scored with split=validation")
            parts: list[Any] = [self._member(member).part(name) for member in config["validate_on"]]
            samples = ConcatDataset(parts)
        elif name == "test":
            samples = DATA_SETS[config["name"]].test(self._root)
        else:
            samples = getattr(self._split, name)
        if not len(samples):
            raise InputError(f"the {name} part of {config['name']} has no images")
        return samples

    def loader(
        self, samples: Any, work: Callable[[Sample], Item], batch_size: int | None = None
    ) -> DataLoader[Item | InputError]:
        """Lists of `work(sample)`, done in workers. Pass each list through `checked`."""
        size, workers = batch_size or self.config["batch_size"], self.config["workers"]
        if size < 1 or workers < 0:
            raise InputError("data.batch_size must be at least 1, and data.workers at least 0")
        collate: Any = Parcel.of if workers else list
        return DataLoader(_Worked(samples, work), size, num_workers=workers, collate_fn=collate)


class Kept:
    """Samples that stay in memory once they have been read, as far as `_KEPT_BYTES` allows."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._bytes = samples, 0
        self._kept: dict[int, Sample] = {}

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Sample:
        if index in self._kept:
            return self._kept[index]
        sample = self._samples[index]
        if self._bytes < _KEPT_BYTES:
            self._kept[index], self._bytes = sample, self._bytes + sample.image.numel()
        return sample


def checked(batch: list[Item | InputError]) -> Iterator[Item]:
    """Raises a worker's error here, where its message is not buried in a traceback."""
    for item in batch:
        if isinstance(item, InputError):
            raise item
        yield item


def renderer(config: Mapping[str, Any]) -> Renderer:
    paths = (config[key] for key in ("fonts", "backgrounds", "words"))
    style = override(Style(), config["style"])
    fonts, backgrounds, words = (Path(path).expanduser() if path else None for path in paths)
    return Renderer(style, fonts, backgrounds, words, config.get("alphabet"))


@dataclass(frozen=True)
class _Worked(Dataset[Item | InputError], Generic[Item]):
    samples: Samples
    work: Callable[[Sample], Item]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Item | InputError:
        try:
            return self.work(self.samples[index])
        except InputError as error:
            return error
