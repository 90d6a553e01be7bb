"""Builds a model's frozen settings from the plain values of a config or a checkpoint."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from scenetext_torch.errors import InputError


def override(defaults: Any, values: Mapping[str, Any]) -> Any:
    """A dataclass with some of its fields, and of its nested dataclasses' fields, replaced."""
    field_types = {field.name: field.type for field in fields(defaults)}
    changes = {}
    for name, value in values.items():
        if name not in field_types:
            raise InputError(f"there is no setting {name!r}; choose from {', '.join(field_types)}")
        default = getattr(defaults, name)
        if is_dataclass(default) and isinstance(value, Mapping):
            value = override(default, value)
        elif isinstance(default, tuple) and isinstance(value, list):
            value = tuple(value)
        elif field_types[name] is float and type(value) in (int, float):
            value = float(value)
        elif type(value) is not type(default):
            raise InputError(f"the setting {name} must be like {default!r}, not {value!r}")
        changes[name] = value
    try:
        return replace(defaults, **changes)
    except ValueError as error:
        raise InputError(str(error)) from error
