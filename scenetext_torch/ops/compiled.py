"""Numba compilation for the loops that propose regions."""

from collections.abc import Callable
from functools import cache, wraps
from threading import Lock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])
_configuring = Lock()


def compiled(function: Function) -> Function:
    """Compiles without the GIL. Numba is slow to import, so that waits for the first call."""

    @wraps(function)
    def call(*arguments: Any) -> object:
        return _dispatcher(function)(*arguments)

    return cast(Function, call)


@cache
def _dispatcher(function: Callable[..., object]) -> Callable[..., object]:
    """It caches in the user's folder, not beside the source."""
    import numba
    from platformdirs import user_cache_dir

    with _configuring:
        chosen = getattr(numba.config, "CACHE_DIR", "")
        vars(numba.config)["CACHE_DIR"] = chosen or user_cache_dir("scenetext_torch")
        try:
            return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
        finally:
            vars(numba.config)["CACHE_DIR"] = chosen
