"""Numba compilation for the loops that propose regions."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compiles without the GIL, and caches in the user's folder, not beside the source."""
    chosen = getattr(numba.config, "CACHE_DIR", "")
    vars(numba.config)["CACHE_DIR"] = chosen or user_cache_dir("scenetext_torch")
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        vars(numba.config)["CACHE_DIR"] = chosen
