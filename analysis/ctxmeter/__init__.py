"""A profiler and optimiser for a coding agent's context."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxmeter.pipeline.compression import compress
    from ctxmeter.pipeline.recalling import recall
    from ctxmeter.pipeline.wrap import wrap

__all__ = ["compress", "recall", "wrap"]

_MODULES = {"compress": "compression", "recall": "recalling", "wrap": "wrap"}


def __getattr__(name: str) -> object:
    """Imports on first use, so that quick commands do not pay for the whole library."""
    if name not in _MODULES:
        raise AttributeError(f"module 'ctxmeter' has no attribute {name!r}")
    return getattr(import_module(f"ctxmeter.pipeline.{_MODULES[name]}"), name)
