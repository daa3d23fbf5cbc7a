"""Codex's rollouts: the items of the history in order, with a count of tokens after each reply."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert

from ctxmeter.agents.codex.identity import SUMMARY_OPENINGS, window_mark
from ctxmeter.agents.codex.items import message_of
from ctxmeter.agents.codex.threads import Lineage, Thread, time_in
from ctxmeter.agents.content import string
from ctxmeter.agents.opening import opens_with
from ctxmeter.agents.transcript import Count, Record, Transcript, seconds
from ctxmeter.conversation import (
    EMPTY,
    Api,
    Block,
    Call,
    History,
    Identity,
    Kind,
    Message,
    Purpose,
    Receipt,
    Reply,
    Request,
    Role,
    Source,
    Window,
    id_of,
)

NAME = "codex"

_COPYING_SECONDS = 0.5


class _Usage(Struct, frozen=True):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count | None = None

    def receipt(self) -> Receipt:
        read, written = self.cached_input_tokens, self.cache_write_input_tokens
        fresh = max(self.input_tokens - read - written, 0)
        return Receipt(fresh, read, written, 0, self.output_tokens, self.reasoning_output_tokens)


def recognises(transcript: Transcript) -> bool:
    kinds = ("session_meta", "response_item", "event_msg")
    return any(line.get("type") in kinds and "payload" in line for line in transcript.first_records)


def read(transcript: Transcript) -> Iterator[Call]:
    log = _Log(transcript)
    transcript.feed(log.take)
    return iter(log.calls)


class _Log:
    def __init__(self, transcript: Transcript) -> None:
        self.calls: list[Call] = []
        self.lineage = Lineage()
        self.unnamed = Thread(transcript.path.stem[-36:], 0, "", "", "", "")  # if the first line is damaged
        self.history = EMPTY
        self.turn_starts: list[History] = []
        self.asked: tuple[History, float] | None = None
        """The request that the model is answering, and when it left."""
        self.output: list[Message] = []
        self.totals = _Usage()
        self.model = self.tier = self.turn = ""
        self.settings: dict[str, Any] = {}
        self.now = self.ready = 0.0
        self.calls_in_turn = 0

    def take(self, line: Record) -> None:
        kind, payload = line["type"], line.get("payload")
        if payload is None:
            return
        self.now = seconds(line["timestamp"])
        if kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "session_meta":
            self.lineage.add(payload)
        elif kind == "turn_context":
            self._begin_turn(payload)
            self.model = string(payload.get("model")) or self.model
            self.settings = {"reasoning": {"effort": payload["effort"]}} if payload.get("effort") else {}
        elif kind == "compacted":
            self._compacted(payload)

    def _item(self, item: Record) -> None:
        if item.get("type") == "ghost_snapshot":  # for undoing edits; never sent
            return
        message = message_of(item)
        if message.role is not Role.ASSISTANT:
            self.ready = self.now
        else:
            if self.asked is None or self.history.last is not self.output[-1]:
                self.asked, self.output = (self.history, self.ready or self.now), []
            self.output.append(message)
        self.history = History(self.history, message)

    def _event(self, event: Record) -> None:
        kind = event["type"]
        if kind == "token_count" and event.get("info"):
            self._count(event["info"])
        elif kind == "task_started":
            self._begin_turn(event)
            self.turn_starts.append(self.history)
        elif kind == "thread_settings_applied":
            self.tier = string(event["thread_settings"].get("service_tier"))
        elif kind == "thread_rolled_back" and (undone := min(event["num_turns"], len(self.turn_starts))) > 0:
            self.history, self.asked = self.turn_starts[-undone], None
            del self.turn_starts[-undone:]

    def _begin_turn(self, payload: Record) -> None:
        turn = string(payload.get("turn_id"))
        if turn and turn != self.turn:
            self.turn, self.calls_in_turn, self.asked, self.ready = turn, 0, None, self.now

    def _thread(self) -> Thread:
        if not self.lineage.threads:
            return self.unnamed
        return self.lineage.at(time_in(self.turn) or self.now - _COPYING_SECONDS)

    def _count(self, info: Record) -> None:
        totals, last = convert(info["total_token_usage"], _Usage), convert(info["last_token_usage"], _Usage)
        repeated, self.totals = totals == self.totals, totals
        if repeated or not last.input_tokens:  # with no input, it is the estimate that follows a compaction
            return
        (history, started), output = (self.asked, self.output) if self.asked else ((self.history, self.ready), [])
        thread = self._thread()
        self.calls_in_turn += 1
        if self.lineage.threads and thread is not self.lineage.own and (turn_time := time_in(self.turn)):
            started = min(turn_time + self.calls_in_turn, self.lineage.own.created)  # the copy has lost the real time
        counts = (totals.input_tokens, totals.output_tokens, last.input_tokens, last.output_tokens)
        self.calls.append(
            Call(
                f"{NAME}:{id_of(self.turn or history.id, counts):x}",
                started or self.now,
                Request(Api.RESPONSES, self.model, Window(messages=history), settings=self.settings),
                Reply(tuple(output), model=self.model, receipt=last.receipt(), service_tier=self.tier),
                self._identity(thread),
                Source.TRANSCRIPT,
                "openai" if thread.provider == "openai" else "",
            )
        )
        self.asked, self.ready = None, self.now

    def _identity(self, thread: Thread) -> Identity:
        session = self.lineage.session_of(thread)
        return Identity(
            NAME,
            session,
            "" if thread.id == session else thread.id,
            "" if thread.parent == session else thread.parent,
            subagent=thread.id != session,
            project=thread.project,
            compaction=window_mark(thread.window),
        )

    def _compacted(self, payload: Record) -> None:
        summary = string(payload.get("message"))
        kept = [message_of(item) for item in payload.get("replacement_history") or ()]
        if self.calls and _wrote(self.calls[-1].reply, summary):
            self.calls[-1].identity.purpose = Purpose.COMPACTION
        if not kept:
            kept = [message for message in self.history if _is_prompt(message)]
            kept.append(Message(Role.USER, (Block(Kind.TEXT, summary, injected=True),)))
        self.history, self.asked, self.ready = EMPTY.extended(kept), None, self.now
        self._thread().window += 1


def _wrote(reply: Reply, summary: str) -> bool:
    """Whether this reply was the summary. One that the provider encrypts is not among the items."""
    blocks = [block for message in reply.messages for block in message.blocks]
    return not blocks or (blocks[-1].kind is Kind.TEXT and bool(summary) and summary.endswith(blocks[-1].text))


def _is_prompt(message: Message) -> bool:
    texts = (block.kind is Kind.TEXT and not opens_with(block.text, SUMMARY_OPENINGS) for block in message.blocks)
    return message.role is Role.USER and all(texts)
