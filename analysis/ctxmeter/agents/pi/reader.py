"""pi's sessions: a tree of entries or, in the first version of the format, a list."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, convert

from ctxmeter.agents.content import string
from ctxmeter.agents.opening import summary_mark
from ctxmeter.agents.pi.identity import BRANCH_OPENING, SUMMARY_OPENING
from ctxmeter.agents.pi.messages import injected, message_of
from ctxmeter.agents.transcript import Count, Record, Transcript, seconds
from ctxmeter.conversation import (
    EMPTY,
    Api,
    Call,
    History,
    Identity,
    Kind,
    Message,
    Outcome,
    Purpose,
    Receipt,
    Reply,
    Request,
    Role,
    Source,
    Window,
    id_of,
)

NAME = "pi"

_APIS = {
    "completions": Api.CHAT,
    "responses": Api.RESPONSES,
    "google": Api.GEMINI,
    "bedrock": Api.CONVERSE,
}
_OUTCOMES = {"aborted": Outcome.ABORTED, "error": Outcome.ERROR}


class _Usage(Struct, rename={"read": "cacheRead", "written": "cacheWrite", "long": "cacheWrite1h"}):
    input: Count = 0
    read: Count = 0
    written: Count = 0
    long: Count = 0
    output: Count = 0
    reasoning: Count | None = None


class _Point(NamedTuple):
    """Where an entry leaves the conversation."""

    history: History = EMPTY
    compaction: str = ""
    thinking: str = ""
    parent: "_Point | None" = None
    entry: object = None
    message: Message | None = None
    """What that entry added."""


def recognises(transcript: Transcript) -> bool:
    return any(
        (line.get("type") == "session" and "cwd" in line)
        or (line.get("type") == "message" and "timestamp" in line and isinstance(line.get("message"), dict))
        for line in transcript.first_records
    )


def read(transcript: Transcript) -> Iterator[Call]:
    log = _Log(transcript)
    transcript.feed(log.take)
    return iter(log.calls)


class _Log:
    def __init__(self, transcript: Transcript) -> None:
        self.calls: list[Call] = []
        self.session = transcript.path.stem.rpartition("_")[2]
        self.project = ""
        self.points: dict[object, _Point] = {}
        self.latest = _Point()
        self.entries = 0
        self.last_reply: Record = {}

    def take(self, entry: Record) -> None:
        name = entry.get("id", self.entries)  # the first format counts its entries instead
        self.entries += 1
        kind = entry["type"]
        if kind == "session":
            self.session, self.project = string(entry["id"]), string(entry.get("cwd"))
            self.latest = _Point(thinking=string(entry.get("thinkingLevel")))
            return
        parent = _Point() if entry.get("parentId", "") is None else self.points.get(entry.get("parentId"), self.latest)
        point = parent._replace(parent=parent, entry=name, message=None)
        if kind == "message":
            point = self._message(entry, point)
        elif kind == "compaction":
            point = self._compaction(entry, point)
        elif kind == "branch_summary":
            self._own_call(entry, point, Purpose.SIDE)
            point = _with(point, injected(f"{BRANCH_OPENING}\n\n<summary>\n{entry['summary']}</summary>"))
        elif kind == "custom_message":
            point = _with(point, message_of({**entry, "role": "custom"}))
        elif kind == "thinking_level_change":
            point = point._replace(thinking=string(entry["thinkingLevel"]))
        self.points[name] = self.latest = point

    def _message(self, entry: Record, point: _Point) -> _Point:
        logged = entry["message"]
        message = message_of(logged)
        if logged["role"] != "assistant":
            return _with(point, message)
        self.last_reply = logged
        outcome = _OUTCOMES.get(logged.get("stopReason"), Outcome.OK)
        reply = Reply((message,) if message else (), string(logged.get("responseId")), outcome=outcome)
        reply.stop_reason = string(logged.get("stopReason"))
        started = logged["timestamp"] / 1000 if "timestamp" in logged else seconds(entry["timestamp"])
        self._add_call(logged, started, point, reply, Purpose.TURN)
        return _with(point, message) if outcome is Outcome.OK else point  # pi does not resend a broken reply

    def _compaction(self, entry: Record, point: _Point) -> _Point:
        summary = injected(f"{SUMMARY_OPENING}\n\n<summary>\n{entry['summary']}\n</summary>")
        self._own_call(entry, point, Purpose.COMPACTION)
        first_kept = entry.get("firstKeptEntryId", entry.get("firstKeptEntryIndex"))
        kept: list[Message | None] = []
        earlier = point.parent
        while earlier is not None and earlier.entry != first_kept:
            kept.append(earlier.message)
            earlier = earlier.parent
        history = History(EMPTY, summary)
        for message in [earlier.message, *reversed(kept)] if earlier is not None else ():
            history = _extended(history, message)
        mark = summary_mark(summary.blocks[0])
        return point._replace(history=history, compaction=f"{mark}+" if mark == point.compaction else mark)

    def _own_call(self, entry: Record, point: _Point, purpose: Purpose) -> None:
        """A call that pi made for itself. It logs what that cost, but not the request."""
        if entry.get("usage"):
            reply = Reply()
            logged = {**self.last_reply, **entry}
            self._add_call(logged, seconds(entry["timestamp"]), point, reply, purpose)

    def _add_call(self, logged: Record, started: float, point: _Point, reply: Reply, purpose: Purpose) -> None:
        usage = convert(logged.get("usage") or {}, _Usage)
        reply.receipt = Receipt(usage.input, usage.read, usage.written, usage.long, usage.output, usage.reasoning)
        if not reply.receipt.input + usage.output:
            return
        reply.model = string(logged.get("model"))
        api = next((api for word, api in _APIS.items() if word in string(logged.get("api"))), Api.ANTHROPIC)
        settings = {"thinking": point.thinking} if point.thinking else {}
        self.calls.append(
            Call(
                f"{NAME}:{id_of(started, reply.id, reply.receipt.input, usage.output):x}",
                started,
                Request(api, reply.model, Window(messages=point.history), settings=settings),
                reply,
                Identity(NAME, self.session, purpose=purpose, project=self.project, compaction=point.compaction),
                Source.TRANSCRIPT,
            )
        )


def _with(point: _Point, message: Message | None) -> _Point:
    return point._replace(history=_extended(point.history, message), message=message)


def _extended(history: History, message: Message | None) -> History:
    """The results of parallel calls are logged one by one, and sent as one message."""
    if message is None:
        return history
    last = history.last
    if last is not None and history.parent is not None and _holds_results(last) and _holds_results(message):
        return History(history.parent, Message(Role.USER, last.blocks + message.blocks))
    return History(history, message)


def _holds_results(message: Message) -> bool:
    return bool(message.blocks) and message.blocks[0].kind is Kind.TOOL_RESULT
