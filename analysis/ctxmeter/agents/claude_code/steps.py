"""One reply of the model, with its tools' results, gathered from the many lines that log it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ctxmeter.conversation import (
    EMPTY,
    Accuracy,
    Block,
    Call,
    History,
    Identity,
    Message,
    Receipt,
    Reply,
    Request,
    Role,
    Source,
)

_MOST_CHARACTERS_A_TOKEN = 8


@dataclass
class Step:
    key: str
    started: float
    request: Request
    identity: Identity
    before: History
    """As the conversation's lines give it; the request may know better."""
    reply: Reply = field(default_factory=Reply)
    receipt: Receipt = field(default_factory=Receipt)
    blocks: list[Block] = field(default_factory=list)
    results: list[Block] = field(default_factory=list)

    def add(self, part: Reply) -> None:
        """Each line has one block, and the usage as it then stood."""
        self.blocks += (block for message in part.messages for block in message.blocks if block not in self.blocks)
        self.receipt = _largest(self.receipt, part.receipt or Receipt())
        if part.stop_reason or not self.reply.stop_reason:
            self.reply = part

    def call(self) -> Call:
        written = sum(len(block.text) for block in self.blocks)
        is_low = not self.reply.stop_reason and self.receipt.output * _MOST_CHARACTERS_A_TOKEN < written
        reply = replace(
            self.reply,
            messages=(Message(Role.ASSISTANT, tuple(self.blocks)),) if self.blocks else (),
            receipt=self.receipt,
            accuracy=Accuracy.OUTPUT_TOO_LOW if is_low else Accuracy.REPORTED,
        )
        return Call(self.key, self.started, self.request, reply, self.identity, Source.TRANSCRIPT)


def _largest(one: Receipt, other: Receipt) -> Receipt:
    return Receipt(
        max(one.fresh, other.fresh),
        max(one.cache_read, other.cache_read),
        max(one.cache_write, other.cache_write),
        max(one.cache_write_long, other.cache_write_long),
        max(one.output, other.output),
        max((count for count in (one.reasoning, other.reasoning) if count is not None), default=None),
    )


class Point(NamedTuple):
    """Where a line leaves the conversation."""

    step: Step | None = None
    added: tuple[Block, ...] = ()
    """What follows that step, besides its results."""
    start: History = EMPTY
    """What comes first while there is no step: a summary, and the messages kept beside it."""
    at: float = 0
    compaction: str = ""
    pruning: str = ""
    thread: str = ""

    def history(self) -> History:
        step, history, blocks = self.step, self.start, self.added
        if step is not None:
            history = History(step.before, Message(Role.ASSISTANT, tuple(step.blocks))) if step.blocks else step.before
            blocks = (*step.results, *blocks)
        return History(history, Message(Role.USER, blocks)) if blocks else history
