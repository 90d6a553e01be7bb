"""Which training photographs are held back for validation."""

import json
import zlib
from dataclasses import dataclass
from importlib.resources import files

from scenetext_torch.data.photographs import Photograph, Photographs

VALIDATION_ONE_IN = 4
MOST_HELD_BACK = 500


@dataclass(frozen=True)
class Split:
    training: Photographs
    validation: Photographs


def split_by_name(photographs: Photographs) -> Split:
    """Holds back a quarter, in the order of a hash of their names, from one up to 500."""
    ranked = sorted(photographs.items, key=lambda item: zlib.crc32(item.name.encode()))
    held = max(1, min(len(ranked) // VALIDATION_ONE_IN, MOST_HELD_BACK))
    return Split(Photographs(tuple(ranked[held:])), Photographs(tuple(ranked[:held])))


def split_by_photograph(crops: Photographs) -> Split:
    """Crops named `PHOTOGRAPH_K` stay together. About a quarter of the photographs is held back."""
    parts: tuple[list[Photograph], list[Photograph]] = [], []
    for item in crops.items:
        parts[zlib.crc32(item.name.rpartition("_")[0].encode()) % VALIDATION_ONE_IN == 0].append(
            item
        )
    return Split(*(Photographs(tuple(part)) for part in parts))


def held_back_whole(photographs: Photographs) -> Split:
    """For a set that is only validated on."""
    return Split(Photographs(()), photographs)


def split_icdar(photographs: Photographs) -> Split:
    """One split for ICDAR 2003 and 2013, which label the same photographs under two names.

    Reserved photographs are in neither part: they are scored as `icdar2013/holdout`, or they
    stand in the 2003 test set too. Sets that have none of the listed names are split by name.
    """
    lists = json.loads(files(__package__).joinpath("icdar_split.json").read_text("utf-8"))
    held, reserved = ({name.lower() for name in lists[key]} for key in ("validation", "reserved"))
    usable = tuple(item for item in photographs.items if item.name.lower() not in reserved)
    validation = tuple(item for item in usable if item.name.lower() in held)
    if not validation:
        return split_by_name(Photographs(usable))
    training = tuple(item for item in usable if item.name.lower() not in held)
    return Split(Photographs(training), Photographs(validation))
