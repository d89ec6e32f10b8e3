"""Train text generators on BLEU. The names in `__all__` are the public library."""

import importlib
from typing import Any

# Imported on first use, so that commands check flags and files before TensorFlow loads.
_HOMES: dict[str, str] = {}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
