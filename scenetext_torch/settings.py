"""Checks the plain values of a config or a checkpoint, and builds frozen settings from them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from scenetext_torch.errors import InputError


def parse[Settings](kind: type[Settings], values: Mapping[str, Any], where: str) -> Settings:
    """A dataclass from all of its fields. An unknown key or a wrong type is refused by its name."""
    try:
        return _adapter(kind).validate_json(json.dumps(values), strict=True, extra="forbid")
    except ValidationError as error:
        raise InputError(describe_faults(error, where)) from error


def override[Settings](defaults: Settings, values: Mapping[str, Any], where: str) -> Settings:
    """A dataclass with some of its fields, and of its nested dataclasses' fields, replaced."""
    return parse(type(defaults), merged(asdict(cast(Any, defaults)), values), where)


def merged(defaults: Any, values: Any) -> Any:
    """Nested mappings, with `values` laid over `defaults`."""
    if not (isinstance(defaults, Mapping) and isinstance(values, Mapping)):
        return values
    return {**defaults, **{key: merged(defaults.get(key), own) for key, own in values.items()}}


def describe_faults(error: ValidationError, where: str) -> str:
    lines = []
    for fault in error.errors():
        name = ".".join(filter(None, [where, *map(str, fault["loc"])]))
        if fault["type"] == "unexpected_keyword_argument":
            lines.append(f"there is no setting {name}")
        elif fault["type"] == "missing":
            lines.append(f"the setting {name} is missing")
        else:
            lines.append(f"{name} cannot be {fault['input']!r}: {fault['msg']}")
    return "\n".join(lines)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
