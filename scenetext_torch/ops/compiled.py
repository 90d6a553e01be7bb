"""Numba compilation for loops over pixels."""

from collections.abc import Callable
from functools import cache, partial, wraps
from threading import Lock
from typing import Any, cast

_configuring = Lock()


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compiles without the GIL. Numba is slow to import, so that waits for the first call."""

    @wraps(function)
    def call(*arguments: Any) -> object:
        return _dispatcher(function)(*arguments)

    return cast(Function, call)


@cache
def _dispatcher(function: Callable[..., object]) -> Callable[..., object]:
    """It caches in the user's folder or, if that is read-only, nowhere: never beside the source."""
    import numba
    from platformdirs import user_cache_dir

    jit, config = partial(numba.njit, nogil=True, error_model="numpy"), vars(numba.config)
    with _configuring:
        before = {name: config[name] for name in ("CACHE_DIR", "CACHE_LOCATOR_CLASSES")}
        config["CACHE_DIR"] = before["CACHE_DIR"] or user_cache_dir("scenetext_torch")
        config["CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"
        try:
            return jit(cache=True)(function)
        except RuntimeError:
            return jit()(function)
        finally:
            config |= before
