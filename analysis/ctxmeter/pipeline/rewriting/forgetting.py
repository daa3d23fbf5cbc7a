"""What `prune` must spare, and what it may take out of the ledger."""

from collections.abc import Collection
from contextlib import closing

from ctxmeter.conversation import Session
from ctxmeter.pipeline.rewriting.records import keys_in, thread_key
from ctxmeter.store.database import Store
from ctxmeter.store.ledger import Ledger
from ctxmeter.store.rewritten import rewritten_sessions
from ctxmeter.store.sessions import load_session


def resumable(store: Store) -> set[int]:
    """The sessions whose next call would need edits from the ledger."""
    with closing(Ledger(store.path)) as ledger:
        ledger.catch_up()
        return set(rewritten_sessions(store)) if ledger.latest else set()


def forget(store: Store, session_ids: Collection[int], saved_before: float | None = None) -> None:
    """Call it before deleting their rows. What another session shares stays, as after a resume under a new id.

    With `saved_before`, older originals that no edit promises go too: those of `ctxmeter compress`.
    """
    with closing(Ledger(store.path)) as ledger:
        if not ledger.file.exists():
            return
        ledger.catch_up()
        rewritten, keys = set(rewritten_sessions(store)), set()
        for session_id in rewritten.intersection(session_ids):
            keys |= _keys(load_session(store, session_id)) & ledger.latest.keys()
        for session_id in rewritten.difference(session_ids) if keys else ():
            keys -= _keys(load_session(store, session_id))
        ledger.forget(keys, saved_before or 0)


def _keys(session: Session) -> set[int]:
    keys = set()
    for thread in session.threads:
        for before, call in zip([None, *thread.calls], thread.calls, strict=False):
            history = call.request.window.messages
            known = history.shared_length(before.request.window.messages) if before else 0
            keys.update([thread_key(call.identity), *keys_in(history, known)])
    return keys
