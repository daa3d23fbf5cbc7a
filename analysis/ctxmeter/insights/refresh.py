"""Bringing the stored analyses up to date, so that pages and reports only have to read them."""

from collections.abc import Iterable

from ctxmeter.insights.profile.calls import CallRow
from ctxmeter.insights.profile.tables import METHOD, TABLES, tables_of
from ctxmeter.store import results
from ctxmeter.store.database import Store


def refresh(store: Store, session_ids: Iterable[int] | None = None, progress: results.Progress | None = None) -> None:
    """Redo the sessions (None: all) that have changed since they were last analysed."""
    results.update(store, TABLES[CallRow], METHOD, tables_of, session_ids, progress)
