"""Analyses kept per session, and redone only when the session, the prices or the method change."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import msgpack

from ctxmeter.billing import prices
from ctxmeter.conversation import Session
from ctxmeter.store.database import AMONG, Store, listed
from ctxmeter.store.sessions import load_session
from ctxmeter.store.texts import expand, squeeze

type Progress = Callable[[int, int], None]
"""Called with the sessions done and their total, only when there is work to do."""

_decoder: Callable[[Any], msgpack.Decoder[Any]] = cache(msgpack.Decoder)
_CURRENT = "result.session_id = session.id AND result.revision = session.revision AND name = ? AND fingerprint = ?"


def per_session[T](
    store: Store,
    name: str,
    fingerprint: str,
    type: type[T],
    compute: Callable[[Session], T],
    session_ids: Iterable[int] | None = None,
    progress: Progress | None = None,
) -> dict[int, T]:
    """`compute(session)` for each session (None: all), from the store where it is still current."""
    ids = _every_session(store) if session_ids is None else list(session_ids)
    found: dict[int, T] = read(store, name, fingerprint, type, ids)
    missing = [session_id for session_id in ids if session_id not in found]
    for session_id, parts in _computed(store, fingerprint, lambda each: {name: compute(each)}, missing, progress):
        found[session_id] = _decoder(type).decode(parts[name])
    return {session_id: found[session_id] for session_id in ids if session_id in found}


def update(
    store: Store,
    name: str,
    fingerprint: str,
    compute: Callable[[Session], Mapping[str, object]],
    session_ids: Iterable[int] | None = None,
    progress: Progress | None = None,
) -> None:
    """For one pass that gives several results, by name, to be read apart. `name` is any one of them."""
    ids = _every_session(store) if session_ids is None else session_ids
    rows = store.db.execute(
        f"SELECT id FROM session WHERE id {AMONG} AND NOT EXISTS (SELECT 1 FROM result WHERE {_CURRENT})",
        (listed(ids), name, _with_prices(fingerprint)),
    )
    for _ in _computed(store, fingerprint, compute, [row[0] for row in rows], progress):
        pass


def read[T](store: Store, name: str, fingerprint: str, type: type[T], session_ids: Iterable[int]) -> dict[int, T]:
    """The results that are current."""
    rows = store.db.execute(
        f"SELECT session.id, data FROM session CROSS JOIN result ON {_CURRENT} WHERE session.id {AMONG}",
        (name, _with_prices(fingerprint), listed(session_ids)),
    )
    decode = _decoder(type).decode
    return {session_id: decode(expand(data)) for session_id, data in rows}


def _computed(
    store: Store,
    fingerprint: str,
    compute: Callable[[Session], Mapping[str, object]],
    session_ids: list[int],
    progress: Progress | None,
) -> Iterable[tuple[int, dict[str, bytes]]]:
    stamp = _with_prices(fingerprint)
    for done, session_id in enumerate(session_ids, 1):
        with store.transaction(write=False):
            revision = store.db.execute("SELECT revision FROM session WHERE id = ?", (session_id,)).fetchone()
            session = load_session(store, session_id) if revision else None
        if session:
            parts = {name: msgpack.encode(part) for name, part in compute(session).items()}
            rows = [(name, session_id, revision[0], stamp, squeeze(data)) for name, data in parts.items()]
            # A store that cannot be written can still be read.
            with suppress(sqlite3.OperationalError), store.transaction():
                store.db.executemany("REPLACE INTO result VALUES (?, ?, ?, ?, ?)", rows)
            yield session_id, parts
        if progress:
            progress(done, len(session_ids))


def _with_prices(fingerprint: str) -> str:
    return f"{fingerprint}/{prices.fingerprint()}"


def _every_session(store: Store) -> list[int]:
    return [row[0] for row in store.db.execute("SELECT id FROM session ORDER BY id")]
