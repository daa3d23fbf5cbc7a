"""What each imported file was like when it was last read."""

from typing import NamedTuple

from msgspec import Struct, json

from ctxmeter.store.database import Store


class Stamp(NamedTuple):
    """Differs once a file has changed."""

    size: int
    mtime_ns: int


class State(Struct, omit_defaults=True):
    readers: int = 0
    """The version of the readers that read it."""
    foreign: bool = False
    """It is of another kind."""
    versions: dict[str, str] = {}
    """Of each session, in a file that holds many."""


class Imported(NamedTuple):
    stamp: Stamp
    state: State


def last_import(store: Store, path: str) -> Imported | None:
    row = store.db.execute("SELECT size, mtime_ns, state FROM source_file WHERE path = ?", (_text(path),)).fetchone()
    return Imported(Stamp(*row[:2]), json.decode(row[2], type=State)) if row else None


def note_import(store: Store, path: str, imported: Imported) -> None:
    row = (_text(path), *imported.stamp, json.encode(imported.state).decode())
    store.db.execute("INSERT OR REPLACE INTO source_file (path, size, mtime_ns, state) VALUES (?, ?, ?, ?)", row)


def _text(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return path.encode(errors="backslashreplace").decode()
