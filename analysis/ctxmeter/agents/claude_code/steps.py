"""One reply of the model, with its tools' results, gathered from the many lines that log it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct, convert

from ctxmeter.agents.content import string
from ctxmeter.agents.transcript import Count, Record
from ctxmeter.conversation import EMPTY, Accuracy, Block, History, Identity, Message, Receipt, Reply, Role

_MOST_CHARACTERS_A_TOKEN = 8


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count | None = None


class _Usage(Struct):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None
    output_tokens: Count | None = None
    service_tier: str | None = None
    speed: str | None = None

    def counts(self) -> tuple[int, ...]:
        long = self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else 0
        counts = self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens, long
        return tuple(count or 0 for count in (*counts, self.output_tokens))


@dataclass
class Step:
    key: str
    started: float
    before: History
    identity: Identity
    reply: Reply
    blocks: list[Block] = field(default_factory=list)
    results: list[Block] = field(default_factory=list)
    counts: tuple[int, ...] = (0, 0, 0, 0, 0)

    def count(self, message: Record) -> None:
        """Every line repeats the usage as it then stood."""
        usage = convert(message.get("usage") or {}, _Usage)
        self.counts = tuple(map(max, self.counts, usage.counts()))
        self.reply.stop_reason = string(message.get("stop_reason")) or self.reply.stop_reason
        self.reply.service_tier = usage.service_tier or self.reply.service_tier
        self.reply.speed = usage.speed or self.reply.speed

    def finished_reply(self) -> Reply:
        reply = self.reply
        reply.messages = (Message(Role.ASSISTANT, tuple(self.blocks)),) if self.blocks else ()
        reply.receipt = Receipt(*self.counts)
        written = sum(len(block.text) for block in self.blocks)
        if not reply.stop_reason and reply.receipt.output * _MOST_CHARACTERS_A_TOKEN < written:
            reply.accuracy = Accuracy.OUTPUT_TOO_LOW
        return reply


class Point(NamedTuple):
    """Where a line leaves the conversation."""

    step: Step | None = None
    added: tuple[Block, ...] = ()
    """What follows that step, besides its results."""
    at: float = 0
    compaction: str = ""
    pruning: str = ""
    thread: str = ""

    def history(self) -> History:
        step, history, blocks = self.step, EMPTY, self.added
        if step is not None:
            history = History(step.before, Message(Role.ASSISTANT, tuple(step.blocks))) if step.blocks else step.before
            blocks = (*step.results, *blocks)
        return History(history, Message(Role.USER, blocks)) if blocks else history
