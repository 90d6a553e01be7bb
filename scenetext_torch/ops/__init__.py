"""Operations on images, regions and boxes that all methods share."""

import os
from importlib import import_module


def _import_quietly(name: str, variable: str) -> None:
    """Without the change that the import makes to the host program's environment."""
    before = os.environ.get(variable)
    import_module(name)
    os.environ.pop(variable, None)
    if before is not None:
        os.environ[variable] = before


_import_quietly("cv2", "LD_LIBRARY_PATH")
_import_quietly("threadpoolctl", "KMP_DUPLICATE_LIB_OK")
