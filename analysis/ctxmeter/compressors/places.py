"""Where the routes to a store's originals lie on disk."""

import os
from pathlib import Path

from ctxmeter import paths

WINDOWS = os.name == "nt"


def launcher_path(store: Path) -> Path:
    """A script that prints an original. Notes name it, so they stay short and outlive an upgrade."""
    return paths.beside(store, "recall.cmd" if WINDOWS else "recall")


def originals_folder(store: Path) -> Path:
    return paths.beside(store, "originals")
