"""The ledger: an append-only list of what was promised to a provider, in the file that holds the originals.

An entry is found by its key, the id of the block or history that it applies to. The keys are mirrored in memory,
so a request that has none never waits for the file. Any number of threads and proxies may share it.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ctxmeter.compressors.notes import original_id
from ctxmeter.errors import CtxmeterError
from ctxmeter.store import originals
from ctxmeter.store.database import AMONG, is_busy, listed

BRIEF_SECONDS = 0.5  # for what a call can do without: a new edit, or news from other proxies
PATIENT_SECONDS = 10.0  # for what it cannot: its standing edits
WARY_SECONDS = 20.0

FORMATS = (
    (
        "CREATE TABLE entry (number INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER NOT NULL, data BLOB NOT NULL)",
        "CREATE INDEX entry_by_key ON entry (key)",
        "CREATE TABLE promise (original INTEGER, key INTEGER, PRIMARY KEY (original, key)) WITHOUT ROWID",
    ),
)
"""The statements that lead to each format from the one before. The file's `user_version` counts those applied."""


class BusyError(CtxmeterError):
    def __init__(self) -> None:
        super().__init__("Another program holds the ledger of edits. Try again when it has finished.")


class Entry(NamedTuple):
    key: int
    data: bytes
    originals: Sequence[str] = ()
    """The texts that it promises to give back."""


class Ledger:
    def __init__(self, store: Path) -> None:
        self.store = store
        self.file = originals.ledger_path(store)
        self.latest: dict[int, int] = {}
        """The number of each key's latest entry."""
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._seen = 0
        self._busy_until = 0.0

    def catch_up(self) -> None:
        """Learn the keys that other proxies have added."""
        if self.file.exists():
            with self._held(patient=self._db is None and not self._was_busy) as db:
                self._read_keys(db)

    def read(self, keys: Iterable[int]) -> list[tuple[int, int, bytes]]:
        """The number, key and data of these keys' entries, oldest first."""
        with self._held(patient=True) as db:
            return db.execute(f"SELECT * FROM entry WHERE key {AMONG} ORDER BY number", (listed(keys),)).fetchall()

    def read_last(self, key: int) -> bytes | None:
        with self._held(patient=True) as db:
            row = db.execute("SELECT data FROM entry WHERE key = ? ORDER BY number DESC", (key,)).fetchone()
        return row[0] if row else None

    def append(
        self, entries: Sequence[Entry], *, unless: Callable[[], object] = bool, patient: bool = False
    ) -> dict[int, int]:
        """Commit all or none, and give each key's new number. `unless` is asked once no one else can write."""
        with self._held(patient=patient) as db:
            db.execute("BEGIN IMMEDIATE")
            with db:
                self._read_keys(db)
                if unless():
                    raise BusyError
                numbers = {}
                for key, data, promised in entries:
                    numbers[key] = db.execute("INSERT INTO entry VALUES (NULL, ?, ?)", (key, data)).lastrowid or 0
                    originals.save(db, promised)
                    db.executemany("REPLACE INTO promise VALUES (?, ?)", [(int(original_id(t)), key) for t in promised])
            self.latest.update(numbers)
        return numbers

    def forget(self, keys: Collection[int], saved_before: float = 0) -> None:
        """Delete these keys' entries and originals, and other originals of that age. What is still promised stays."""
        among = (listed(keys),)
        with self._held(patient=True) as db:
            db.execute("BEGIN IMMEDIATE")
            with db:
                freed = db.execute(f"DELETE FROM promise WHERE key {AMONG} RETURNING original", among).fetchall()
                unneeded = db.execute(
                    f"SELECT id FROM originals WHERE (saved < ? OR id {AMONG}) "
                    "AND id NOT IN (SELECT original FROM promise)",
                    (saved_before, listed(row[0] for row in freed)),
                )
                originals.delete(db, self.store, [row[0] for row in unneeded])
                db.execute(f"DELETE FROM entry WHERE key {AMONG}", among)
            db.execute("VACUUM")

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    @property
    def _was_busy(self) -> bool:
        return time.monotonic() < self._busy_until

    @contextmanager
    def _held(self, *, patient: bool) -> Iterator[sqlite3.Connection]:
        """Once it has been found busy, calls that can do without it do not wait for it for a while."""
        seconds = PATIENT_SECONDS if patient else 0 if self._was_busy else BRIEF_SECONDS
        if not self._lock.acquire(timeout=max(seconds, BRIEF_SECONDS)):
            raise BusyError
        try:
            db = self._connection(seconds)
            db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
            yield db
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            if seconds:
                self._busy_until = time.monotonic() + WARY_SECONDS
            raise BusyError from error
        finally:
            self._lock.release()

    def _connection(self, busy_seconds: float) -> sqlite3.Connection:
        if self._db is not None and not (self.file.exists() and self.file.stat().st_ino == self._inode):
            self._disconnect()
        if self._db is None:
            db = originals.open_ledger(self.store, busy_seconds)
            try:
                _upgrade(db, self.file)
            except BaseException:
                db.close()
                raise
            self._db, self._inode = db, self.file.stat().st_ino
        return self._db

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db, self._seen, self.latest = None, 0, {}

    def _read_keys(self, db: sqlite3.Connection) -> None:
        for number, key in db.execute("SELECT number, key FROM entry WHERE number > ?", (self._seen,)):
            self.latest[key] = self._seen = number


def is_empty(store: Path) -> bool:
    """Raises `sqlite3.Error`."""
    with closing(originals.open_ledger(store, BRIEF_SECONDS)) as db:
        return not _format_of(db) or not db.execute("SELECT 1 FROM entry LIMIT 1").fetchone()


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(db: sqlite3.Connection, file: Path) -> None:
    if _format_of(db) < len(FORMATS):
        db.execute("BEGIN IMMEDIATE")
        with db:
            for number in range(_format_of(db), len(FORMATS)):
                for statement in FORMATS[number]:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {number + 1}")
    if _format_of(db) > len(FORMATS):
        raise CtxmeterError(f"The ledger {file} was written by a newer ctxmeter. Upgrade ctxmeter to use it.")
