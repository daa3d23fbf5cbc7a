"""One thread's part of the ledger, mirrored in memory."""

from collections.abc import Sequence

from ctxmeter.compressors.notes import original_id
from ctxmeter.pipeline.rewriting import records
from ctxmeter.pipeline.rewriting.records import Declined, Made, Record, Withdrawn, key_of
from ctxmeter.store.ledger import Entry, Ledger
from ctxmeter.strategies.edit import Edit, EditBook, EditKind, Proposal


class Standing:
    def __init__(self, ledger: Ledger) -> None:
        self.book = EditBook()
        self.declined: frozenset[EditKind] = frozenset()
        self.reason = ""
        """Why the latest of those kinds were declined."""
        self._ledger = ledger
        self._keys: list[int] = []
        self._loaded: dict[int, int] = {}

    def follow(self, keys: list[int]) -> bool:
        """Take up what the ledger holds under a request's keys. True if any of it is news."""
        self._keys = keys
        if not (outdated := self._outdated()):
            return False
        entries = self._ledger.read(outdated)
        for key in outdated:
            self._loaded[key] = self._ledger.latest.get(key, 0)
            self.book.by_block.pop(key, None)
            self.book.by_history.pop(key, None)
        for number, key, data in entries:
            self._take(records.decode(data))
            self._loaded[key] = number
        return True

    def make(self, proposal: Proposal) -> None:
        """Raises `BusyError` if the ledger is held, or if another call has edited the same messages meanwhile."""
        edits = [edit for edit in proposal.edits if edit.lasting]
        named = {original_id(text): text for text in proposal.originals}
        entries = [Entry(key_of(edit), records.encode(Made(edit)), _promised(edit, named)) for edit in edits]
        if entries:
            self._loaded |= self._ledger.append(entries, unless=self._outdated)
        for edit in edits:
            self.book.add(edit)

    def withdraw(self, edits: Sequence[Edit]) -> None:
        self._commit([(key_of(edit), Withdrawn(edit)) for edit in edits if edit.lasting])

    def decline(self, kinds: frozenset[EditKind], reason: str, key: int) -> None:
        record = Declined(kinds, reason)
        self._take(record)  # it holds in this process even if it cannot be committed
        self._commit([(key, record)])

    def _commit(self, keyed: Sequence[tuple[int, Record]]) -> None:
        if keyed:
            self._ledger.append([Entry(key, records.encode(record)) for key, record in keyed], patient=True)
        for _, record in keyed:
            self._take(record)

    def _outdated(self) -> list[int]:
        latest = self._ledger.latest
        return [key for key in latest.keys() & self._keys if latest[key] != self._loaded.get(key)]

    def _take(self, record: Record) -> None:
        match record:
            case Made(edit):
                self.book.add(edit)
            case Withdrawn(edit):
                self.book.withdraw(edit)
            case Declined(kinds, reason):
                self.declined, self.reason = self.declined | kinds, reason


def _promised(edit: Edit, originals: dict[str, str]) -> list[str]:
    return [text for name, text in originals.items() if name in edit.text]
