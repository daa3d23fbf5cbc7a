"""Recording calls, from the wire or from a transcript, each exactly once."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import batched

from msgspec import structs

from ctxmeter import agents, wire
from ctxmeter.billing import tokens
from ctxmeter.billing.sizes import Sizer
from ctxmeter.conversation import Accuracy, Block, Call, Outcome, Receipt, Source
from ctxmeter.errors import CtxmeterError
from ctxmeter.exchange import Exchange
from ctxmeter.pipeline import lineage, placement
from ctxmeter.store import threads
from ctxmeter.store.calls import call_columns, delete_call, load_calls
from ctxmeter.store.database import Store
from ctxmeter.store.new_content import NewContent
from ctxmeter.store.pricing import follow_rate_cards, price_columns_or_none
from ctxmeter.store.threads import Place
from ctxmeter.store.twins import Stored, stored_copies

CALLS_PER_TRANSACTION = 200
REMEMBERED_RESPONSES = 64
CACHE_BYTES = 24 * 2**20


class Recorder:
    def __init__(self, store: Store, run: str = "", project: str = "") -> None:
        """`run` tags every call; `project` is for sessions whose agent does not name its folder."""
        self.store = store
        self.changed_sessions: set[int] = set()
        self._run = run
        self._project = project
        self._reader = wire.Reader(CACHE_BYTES)
        self._responses: dict[str, Call] = {}

    def record(self, exchange: Exchange) -> Call | None:
        """None if the exchange is no call. A call that was stored before keeps the id 0."""
        call = self.read(exchange)
        if call:
            self.add([call])
        return call

    def read(self, exchange: Exchange) -> Call | None:
        """The call with its whole window, its identity and a receipt. Raises `wire.UnreadableError`."""
        call = self._reader.call(exchange)
        if call is None:
            return None
        if call.request.continues:
            self._complete(call)
        call.identity = agents.identify(exchange.request_headers, call.request)
        call.rewriting = exchange.rewriting
        if call.reply.receipt is None and (call.reply.outcome is Outcome.OK or call.reply.messages):
            _estimate_receipt(call)
        if call.reply.id:
            self._responses.pop(call.reply.id, None)
            self._responses[call.reply.id] = structs.replace(call, **_without_bodies(call))
            if len(self._responses) > REMEMBERED_RESPONSES:
                del self._responses[next(iter(self._responses))]
        return call

    def add(self, calls: Iterable[Call]) -> int:
        """Stores those that are not stored yet, sets their ids, and returns their number."""
        with suppress(CtxmeterError):  # a mistake in the rate cards must not lose a call; readers report it
            follow_rate_cards(self.store)
        return sum(self._add_batch(batch) for batch in batched(calls, CALLS_PER_TRANSACTION))

    def _complete(self, call: Call) -> None:
        previous = self._responses.get(call.request.continues)
        if previous is None and (row := self._response_row(call)):
            [previous] = load_calls(self.store, [row[0]])
        if previous is None:
            for request in filter(None, (call.request, call.forwarded)):
                request.window = structs.replace(request.window, complete=False)
            return
        if call.forwarded or previous.forwarded:
            call.forwarded = wire.continued(call.billed_request, previous.billed_request, previous.reply)
        call.request = wire.continued(call.request, previous.request, previous.reply)

    def _response_row(self, call: Call) -> tuple[int, int, int] | None:
        sql = "SELECT id, session_id, thread_id FROM call WHERE response_id = ? AND +source = ? ORDER BY id DESC"
        row: tuple[int, int, int] | None = self.store.db.execute(sql, (call.request.continues, Source.WIRE)).fetchone()
        return row

    def _add_batch(self, batch: Sequence[Call]) -> int:
        originals: dict[str, Call] = {}
        for call in batch:
            originals.setdefault(call.key, call)  # a fork's copies come later
        batch = list(originals.values())
        version = self.store.foreign_changes()
        copies, wanted, content = self._prepare(batch)
        if not wanted and not any(call.source != copies[call.key].source for call in batch):
            return 0
        with self.store.transaction():
            if self.store.foreign_changes() != version:  # such as a prune, or another import of the same file
                copies, wanted, content = self._prepare(batch)
            content.write()
            for call in batch:
                if call.source is Source.TRANSCRIPT and (copy := copies.get(call.key)) and copy.source == Source.WIRE:
                    self._note_twin(call, copy)
            ids = self._write(wanted, copies, content)
        for call, call_id in zip(wanted, ids, strict=True):
            call.id = call_id
        return sum(call.key not in copies for call in wanted)

    def _prepare(self, batch: Sequence[Call]) -> tuple[dict[str, Stored], list[Call], NewContent]:
        copies = stored_copies(self.store, batch, self._run)
        wanted = [call for call in batch if call.key not in copies or _is_better(call, copies[call.key])]
        return copies, wanted, NewContent(self.store, wanted)

    def _note_twin(self, call: Call, copy: Stored) -> None:
        sql = "UPDATE call SET twin_key = coalesce(twin_key, ?) WHERE id = ? RETURNING session_id"
        noted = self.store.db.execute(sql, (call.key, copy.id))
        threads.give_key(self.store, noted.fetchall()[0][0], placement.session_key(call))

    def _write(self, calls: list[Call], copies: dict[str, Stored], content: NewContent) -> list[int]:
        store = self.store
        placer = placement.Placer(store, self._run, self._project)
        ids = []
        for call in calls:
            replaced = copies.get(call.key)
            if replaced:
                delete_call(store, replaced.id)
                threads.note_activity(store, replaced.session_id, call.started, call.started)
            continued = self._response_row(call) if call.request.continues else None
            place = placer.place(call, Place(*continued[1:]) if continued else None)
            is_wire = call.source is Source.WIRE
            row = call_columns(call) | price_columns_or_none(store, call) | place._asdict()
            row |= {
                "key": replaced.key if replaced else call.key,
                "twin_key": call.key if replaced and is_wire else None,
                "run": self._run,
                "request_id": content.write_request(call.request),
                "forwarded_id": content.write_request(call.forwarded) if call.forwarded else None,
                "quote": lineage.quote(call) if is_wire and not placement.has_ids(call) else "",
            }
            ids.append(store.insert("call", row))
            if is_wire and not placement.has_ids(call):
                lineage.remember(store, call, ids[-1])
            threads.note_activity(store, place.session_id, call.started, call.started + (call.seconds or 0))
            self.changed_sessions.add(place.session_id)
            if replaced and is_wire:
                self._join_transcript(place.session_id, replaced.session_id)
        return ids

    def _join_transcript(self, session_id: int, transcript_session_id: int) -> None:
        row = self.store.db.execute("SELECT key FROM session WHERE id = ?", (transcript_session_id,)).fetchone()
        if row:
            threads.give_key(self.store, session_id, row[0])
            self.changed_sessions.add(transcript_session_id)


def _is_better(call: Call, copy: Stored) -> bool:
    """The wire shows more than a transcript, and a transcript that was read in mid-reply goes on."""
    return copy.source == Source.TRANSCRIPT and (
        call.source is Source.WIRE or call.reply.billed.output > copy.output_tokens
    )


def _without_bodies(call: Call) -> dict[str, object]:
    requests = {"request": call.request, "forwarded": call.forwarded}
    return {name: request and structs.replace(request, body=None) for name, request in requests.items()}


def _estimate_receipt(call: Call) -> None:
    sizer = Sizer()

    def estimate(blocks: list[Block]) -> int:
        tokens.size(blocks)
        return round(sum(sizer.tokens(block, call.model) for block in blocks if not block.deferred))

    prompt = [block for _, _, block in call.billed_request.window.blocks()]
    output = [block for message in call.reply.messages for block in message.blocks]
    call.reply.receipt = Receipt(fresh=estimate(prompt), output=estimate(output))
    call.reply.accuracy = Accuracy.ESTIMATED
