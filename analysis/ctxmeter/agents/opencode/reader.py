"""opencode's sessions. The parts of an assistant's message hold each step's output, results and tokens."""

from collections.abc import Iterator

from msgspec import Struct, field

from ctxmeter.agents.content import joined, note_summary, provider_id, string, with_results_cleared
from ctxmeter.agents.opencode import database
from ctxmeter.agents.opencode.identity import NAME, compaction_mark
from ctxmeter.agents.opencode.parts import output_of, prompt_of, results_of
from ctxmeter.agents.opening import distinct_mark
from ctxmeter.agents.transcript import Count, Record, Transcript, counts, decode_record, milliseconds
from ctxmeter.conversation import (
    EMPTY,
    Api,
    Call,
    Identity,
    Message,
    Purpose,
    Receipt,
    Reply,
    Request,
    Source,
    Window,
    id_of,
)

_APIS = {"claude": Api.ANTHROPIC, "gemini": Api.GEMINI, "gpt-": Api.RESPONSES}


class _Cache(Struct):
    read: Count = 0
    write: Count = 0


class _Tokens(Struct):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: _Cache = field(default_factory=_Cache)
    total: Count | None = None

    def receipt(self) -> Receipt:
        """Versions differ on whether the output includes the reasoning; the total tells."""
        is_included = self.total == self.input + self.cache.read + self.cache.write + self.output
        output = self.output + (0 if is_included else self.reasoning)
        return Receipt(self.input, self.cache.read, self.cache.write, 0, output, self.reasoning or None)


def recognises(transcript: Transcript) -> bool:
    return database.is_database(transcript.path)


def read(transcript: Transcript) -> Iterator[Call]:
    with database.opened(transcript.path) as db:
        for session in database.sessions(db):
            if transcript.versions.get(session.id) != session.version:
                log = _Log(session)
                for row in database.messages(db, session.id):
                    transcript.attempt(row.row, log.take, row)
                yield from log.calls
                transcript.versions[session.id] = session.version


class _Log:
    def __init__(self, session: database.SessionRow) -> None:
        self.session = session
        self.calls: list[Call] = []
        self.history = EMPTY
        self.shown: dict[str, list[Message]] = {}
        """By message, leaving out the questions and answers of compactions."""
        self.question: list[Message] = []
        self.first_kept: str | None = None
        self.compaction = ""
        self.cleared: set[str] = set()
        self.clearing: dict[str, float] = {}
        """When opencode went on to prune each result."""

    def take(self, row: database.MessageRow) -> None:
        logged, parts = decode_record(row.data), [decode_record(part) for part in row.parts]
        if logged["role"] == "assistant":
            self._assistant(row.id, logged, parts)
        elif asked := next((part for part in parts if part["type"] == "compaction"), None):
            self.question, self.first_kept = [prompt_of(parts)], asked.get("tail_start_id")
        else:
            self._show(row.id, prompt_of(parts))

    def _show(self, name: str, *messages: Message) -> None:
        shown = [message for message in messages if message.blocks]
        self.shown.setdefault(name, []).extend(shown)
        self.history = joined(self.history, shown)

    def _assistant(self, name: str, logged: Record, parts: list[Record]) -> None:
        started = milliseconds(logged["time"]["created"])
        self._prune(started)
        step: list[Record] = []
        if logged.get("tokens") and all(part["type"] != "step-finish" for part in parts):  # older versions' summaries
            parts = [*parts, {"type": "step-finish", "tokens": logged["tokens"]}]
        for part in parts:
            step.append(part)
            if part["type"] == "tool" and (pruned := part["state"].get("time", {}).get("compacted")):
                self.clearing[part["callID"]] = milliseconds(pruned)
            if part["type"] == "step-finish":
                output = output_of(step)
                self._add_call(logged, started, output, part)
                if not logged.get("summary"):
                    self._show(name, output, results_of(step))
                step = []
        if not logged.get("summary"):
            self._show(name, output_of(step), results_of(step))  # a step that was cut short
        elif logged.get("finish") and not logged.get("error"):
            self._compact(output_of(parts))

    def _compact(self, summary: Message) -> None:
        note_summary((call.identity for call in reversed(self.calls)), summary)
        names = list(self.shown)
        kept = names[names.index(self.first_kept) :] if self.first_kept in self.shown else []
        history = joined(EMPTY, [*self.question, summary, *(message for name in kept for message in self.shown[name])])
        self.history = with_results_cleared(history, self.cleared)
        self.compaction = distinct_mark(compaction_mark(history), self.compaction)

    def _prune(self, now: float) -> None:
        if due := {call_id for call_id, at in self.clearing.items() if at <= now}:
            self.cleared |= due
            self.clearing = {call_id: at for call_id, at in self.clearing.items() if at > now}
            self.history = with_results_cleared(self.history, self.cleared)

    def _add_call(self, logged: Record, started: float, output: Message, finish: Record) -> None:
        receipt, model = counts(finish["tokens"], _Tokens).receipt(), string(logged["modelID"])
        if not receipt.input + receipt.output:
            return
        session, is_summary = self.session, bool(logged.get("summary"))
        api = next((api for word, api in _APIS.items() if word in model), Api.CHAT)
        window = Window(complete=False) if is_summary else Window(messages=self.history)
        identity = Identity(
            NAME,
            session.parent or session.id,
            session.id if session.parent else "",
            subagent=bool(session.parent),
            purpose=Purpose.COMPACTION if is_summary else Purpose.TURN,
            project=session.folder,
            compaction=self.compaction,
        )
        self.calls.append(
            Call(
                f"{NAME}:{id_of(started, model, receipt.input, receipt.output):x}",  # a fork's copies have new ids
                started,
                Request(api, model, window),
                Reply((output,) if output.blocks else (), receipt=receipt, stop_reason=string(finish.get("reason"))),
                identity,
                Source.TRANSCRIPT,
                provider_id(logged.get("providerID")),
            )
        )
