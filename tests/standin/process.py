"""The stand-in in a process of its own, so that a benchmark's client does not share an interpreter with it."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def spawn(*arguments):
    """Takes the arguments of `python -m tests.standin`, and gives the URL."""
    command = [sys.executable, "-m", "tests.standin", *map(str, arguments)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
