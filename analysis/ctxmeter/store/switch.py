"""The stored switch: the strategy that proxies follow unless something outranks it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, convert, field, json, to_builtins

from ctxmeter.store import settings
from ctxmeter.store.database import Store

if TYPE_CHECKING:
    from ctxmeter.strategies import Options

NAME = "rewrite"


class Switch(Struct, frozen=True):
    strategy: str = "off"
    options: dict[str, Any] = field(default_factory=dict)
    """`strategies.Options` as plain data. They apply to whichever strategy governs."""


class Orders(NamedTuple):
    """All that the store tells a running proxy."""

    switch: Switch = Switch()
    experiment: str = ""


def get(store: Store) -> Switch:
    return convert(settings.get(store, NAME, {}), Switch)


def put(store: Store, strategy: str, options: "Options | None" = None) -> Switch:
    """Without `options`, the stored ones stay."""
    from ctxmeter import strategies

    chosen = Switch(strategies.parse(strategy).name, get(store).options if options is None else to_builtins(options))
    settings.put(store, NAME, chosen)
    return chosen


def read_orders(path: Path, busy_seconds: float) -> Orders:
    """Never creates or upgrades a store, which would load SQLModel into the proxy. Raises `sqlite3.Error`."""
    if not path.exists():
        return Orders()
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=busy_seconds)) as db:
        switch, experiment = db.execute(
            "SELECT (SELECT value FROM setting WHERE name = ?), (SELECT name FROM experiment WHERE stopped IS NULL)",
            (NAME,),
        ).fetchone()
    return Orders(json.decode(switch or "{}", type=Switch), experiment or "")
