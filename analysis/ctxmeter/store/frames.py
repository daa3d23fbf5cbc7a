"""Per-call rows as a Polars frame."""

import polars as pl

from ctxmeter.store.database import Store
from ctxmeter.store.pricing import COSTS, RATES, follow_rate_cards
from ctxmeter.store.selection import CALLS_WITH_SESSIONS, EVERYTHING, Selection

TOKENS = ("fresh", "cache_read", "cache_write", "cache_write_long", "output", "reasoning", "context")
_TEXT = ("key", "run", "source", "api", "provider", "host", "model", "purpose", "outcome", "accuracy", "response_id")
_FROM_SESSION = {"session_key": "session.key", "agent": "session.agent", "project": "session.project"}

SCHEMA = pl.Schema(
    dict.fromkeys(("id", "session_id", "thread_id", "status", *(f"{name}_tokens" for name in TOKENS)), pl.Int64())
    | dict.fromkeys((*_TEXT, *_FROM_SESSION, "rewriting"), pl.String())
    | dict.fromkeys(("started", "first_byte_seconds", "seconds", *COSTS, *RATES), pl.Float64())
)


def calls(store: Store, selection: Selection = EVERYTHING, columns: list[str] | None = None) -> pl.DataFrame:
    """Oldest first. Time grows with the number of columns, so ask only for those that are needed."""
    follow_rate_cards(store)
    names = columns or SCHEMA.names()
    condition, parameters = selection.where()
    chosen = ", ".join(_FROM_SESSION.get(name, f"call.{name}") for name in names)
    rows = store.db.execute(
        f"SELECT {chosen} FROM {CALLS_WITH_SESSIONS} WHERE {condition} ORDER BY call.started, call.id", parameters
    )
    return pl.DataFrame(rows.fetchall(), schema={name: SCHEMA[name] for name in names}, orient="row")
