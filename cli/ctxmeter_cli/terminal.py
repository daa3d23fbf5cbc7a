"""Printing. Captured text is never read as markup, and cannot move the cursor."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
PIPED_WIDTH = 140


class Column(NamedTuple):
    title: str
    key: str
    show: Callable[[Any], str] = str
    """A column shown by anything but `str` is a figure: it is aligned right and never cut."""


def plain(text: str) -> str:
    """One line, without control characters."""
    return CONTROL.sub(" ", text)


def _console() -> Any:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)


def say(text: str = "", style: str = "") -> None:
    _console().print(plain(text), style=style, soft_wrap=True)


def heading(title: str, finding: str = "") -> None:
    say()
    say(title, "bold cyan")
    if finding:
        say(finding)


def table(columns: Sequence[Column], rows: Iterable[Mapping[str, Any]]) -> None:
    """Prints nothing if there are no rows."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    for column in columns:
        is_figure = column.show is not str
        grid.add_column(column.title, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(column.show(row[column.key]))) for column in columns))
    if grid.row_count:
        say()
        _console().print(grid)


def print_json(value: object) -> None:
    """Takes Structs, and Polars frames as lists of rows."""
    encoded = msgspec.json.encode(value, enc_hook=lambda frame: frame.to_dicts())
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(encoded) + b"\n")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a `(done, total)` callback, which draws a bar on stderr if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(label, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
