"""Hydra's `instantiate`, after checking a node's keys and types against what it builds."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast, get_type_hints

import hydra
from hydra.errors import InstantiationException
from pydantic import ConfigDict, TypeAdapter, ValidationError

from scenetext_torch.errors import InputError

_LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def factory(node: Any, where: str, **filled: Any) -> partial[Any]:
    """The node's `_target_`, with the node's arguments bound.

    An argument that the node gives as null takes its value from `filled`, if it is there.
    """
    if not isinstance(node, Mapping) or not isinstance(node.get("_target_"), str):
        raise InputError(f"{where} needs a _target_, as in +{where}._target_=MODULE.CLASS")
    # Plain values go around Hydra, which would take a "${" in them for an interpolation.
    nested = {key: own for key, own in node.items() if key.startswith("_") or names_code(own)}
    try:
        # A user's config may name any class. What a checkpoint names, `resuming` has checked.
        allowed = [name for target in _targets(nested) for name in _names(target)]
        bound = hydra.utils.instantiate(
            nested, _partial_=True, _convert_="all", _execution_whitelist_=allowed
        )
    except InstantiationException as error:
        raise InputError(f"cannot make {where}: {error}") from error
    plain = {key: own for key, own in node.items() if key not in nested}
    nulls = {key: filled[key] for key, own in plain.items() if own is None and key in filled}
    given = {key: own for key, own in plain.items() if key not in nulls}
    return partial(bound, **_checked(bound.func, given, where), **nulls)


def instantiate(node: Any, where: str, **filled: Any) -> Any:
    return call(factory(node, where, **filled), where)


def instantiate_each(nodes: Any, where: str, kind: type, **filled: Any) -> dict[str, Any]:
    """A group whose entries have names, such as the callbacks. A null entry is left out."""
    if "_target_" in nodes:
        raise InputError(f"name each entry of {where}, as in +{where}.NAME._target_=MODULE.CLASS")
    built = {}
    for name, node in nodes.items():
        if node is not None:
            built[name] = instantiate(node, f"{where}.{name}", **filled)
            if not isinstance(built[name], kind):
                raise InputError(f"{where}.{name} must be a {kind.__name__}")
    return built


def call(bound: Callable[..., Any], where: str, /, *arguments: Any, **options: Any) -> Any:
    """Calls a factory, and blames the config for what it refuses."""
    try:
        return bound(*arguments, **options)
    except InputError:
        raise
    except Exception as error:  # Constructors refuse arguments with errors of every kind.
        raise InputError(f"cannot make {where}: {error}") from error


def names_code(value: Any) -> bool:
    """Whether a `_target_` stands anywhere in a plain value."""
    return bool([*_targets(value)])


def _targets(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from (own for key, own in value.items() if key == "_target_")
        value = [*value.values()]
    for part in value if isinstance(value, list | tuple) else ():
        yield from _targets(part)


def _names(target: str) -> list[str]:
    """Hydra also asks for the name under which a target is defined, as `torch.nn`'s are not."""
    with suppress(ImportError, AttributeError, TypeError, ValueError):  # Hydra reports these.
        found = pkgutil.resolve_name(target)
        return [target, f"{found.__module__}.{found.__qualname__}"]
    return [str(target)]


def _checked(target: Any, arguments: Mapping[str, Any], where: str) -> dict[str, Any]:
    parameters = inspect.signature(target).parameters
    open_ended = any(own.kind == own.VAR_KEYWORD for own in parameters.values())
    hints = {}
    with suppress(NameError, TypeError):  # Its annotations need imports that only mypy makes.
        hints = get_type_hints(cast(Any, target).__init__ if inspect.isclass(target) else target)
    checked = {}
    for name, value in arguments.items():
        if name not in parameters and not open_ended:
            raise InputError(f"there is no setting {where}.{name}")
        checked[name] = value
        if name in hints and not (value is None and parameters[name].default is None):
            checked[name] = _converted(value, hints[name], f"{where}.{name}")
    return checked


def _converted(value: Any, hint: Any, name: str) -> Any:
    try:
        converted = TypeAdapter(list[hint], config=_LENIENT).validate_python([value])[0]
    except ValidationError as error:
        raise InputError(f"{name} cannot be {value!r}: {error.errors()[0]['msg']}") from error
    # pydantic takes any text for an iterable, and would wrap it.
    if isinstance(converted, Iterator):
        raise InputError(f"{name} cannot be {value!r}")
    return converted
