"""Decides when a thread should get no new edits: they cost money, or the agent recalls or copies their notes."""

import re
from collections import deque
from itertools import takewhile
from typing import NamedTuple

from ctxmeter.billing.cache_rules import CacheRules, CacheStyle
from ctxmeter.billing.prices import Rates
from ctxmeter.compressors.notes import NOTE_MARK
from ctxmeter.compressors.routes import is_recall
from ctxmeter.conversation import Block, History, Receipt, Reply, Request, Section
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.view import View

RECALLS = 4
AMONG_TOOL_CALLS = 16
LOSING_CALLS = 6  # an eviction loses money at once and earns it back, so only a loss that does not shrink counts
LOSS_SHARE = 0.1
LOSS_USD = 0.5
MISSES = 3
MISSED_SHARE = 0.5
NOTE_OPENING = re.compile(re.escape(NOTE_MARK) + r"[\d, ]*([A-Za-z][A-Za-z ]{0,40})")
UNLISTED_RATES = Rates(fresh=3e-6, cache_read=0.3e-6, cache_write=3.75e-6, cache_write_long=6e-6, output=15e-6)


class Sent(NamedTuple):
    """One call, as far as the guard needs to know it."""

    request: Request
    tip: History
    at: float
    rules: CacheRules
    rates: Rates | None
    removed_tokens: float
    disturbed: bool
    """An edit first made in this call may have changed what was cached."""
    directed: bool
    """A standing directive may make the provider cache otherwise than the agent asked."""


def keeps_recalling(view: View) -> bool:
    if not any(map(is_recall, _latest_calls(view))):
        return False
    return sum(is_recall(call.block) for call in view.calls[-AMONG_TOOL_CALLS:]) >= RECALLS


def copied_notes(view: View) -> list[tuple[Block, frozenset[EditKind]]]:
    """The model's latest tool calls that hold one of this window's notes, with the kinds of edit that left it.

    Only a note's first words are compared, since a model that imitates one makes up the rest.
    """
    copies = []
    for call in _latest_calls(view):
        if words := _openings(call.text):
            edited = ((item.edit, item.block) for item in view.items if item.edit)
            kinds = {edit.kind for edit, block in edited if words & _openings(edit.text) - _openings(block.text)}
            copies += [(call, frozenset(kinds))] if kinds else []
    return copies


def _latest_calls(view: View) -> list[Block]:
    return [call.block for call in takewhile(lambda call: call.step == view.step, reversed(view.calls))]


def _openings(text: str) -> set[str]:
    return set(NOTE_OPENING.findall(text))


class Balance:
    """Receipts against what the same calls would have cost untouched.

    Both sides pay the short lifetime's price for writes: the long one is a bet on pauses that `ttl` settles itself.
    """

    def __init__(self) -> None:
        self.misses = 0
        """Calls in a row that missed a cache which should have been warm, though nothing new was edited."""
        self.context_tokens = 0
        self._untouched_usd = 0.0
        self._saved_usd: deque[float] = deque([0.0], maxlen=LOSING_CALLS + 1)
        self._previous: tuple[Sent, float] | None = None

    def add(self, sent: Sent, reply: Reply) -> None:
        receipt, rates = reply.receipt, sent.rates or UNLISTED_RATES
        if receipt is None or not receipt.input:
            return
        paid = rates.cost(Receipt(receipt.fresh, receipt.cache_read, receipt.cache_write)).input
        tokens = receipt.input + reply.cleared_tokens + sent.removed_tokens
        ours = sent.disturbed or (sent.directed and not sent.rules.best_effort)
        readable = min(self._readable_untouched(sent), tokens) if ours else 0
        if readable:
            untouched = readable * rates.cache_read + (tokens - readable) * rates.cache_write
        else:
            untouched = paid * tokens / receipt.input
        expected = receipt.input - (tokens - readable)
        missed = readable and not sent.disturbed and receipt.cache_read < MISSED_SHARE * expected
        self.misses = self.misses + 1 if missed else 0
        self._previous, self.context_tokens = (sent, tokens), receipt.input
        self._untouched_usd += untouched
        self._saved_usd.append(self._saved_usd[-1] + untouched - paid)

    @property
    def losing(self) -> bool:
        first, last = self._saved_usd[0], self._saved_usd[-1]
        large = -last > max(LOSS_USD, LOSS_SHARE * self._untouched_usd)
        return self.misses >= MISSES or (large and last < first < 0)

    def _readable_untouched(self, sent: Sent) -> float:
        """What the call would have read from the cache with no edits; 0 if that would have been a miss too."""
        if self._previous is None:
            return 0
        before, tokens = self._previous
        old, new = before.request, sent.request
        same = (old.model, old.window.tools, old.window.system) == (new.model, new.window.tools, new.window.system)
        same = same and sent.rules.settings_in(old) == sent.rules.settings_in(new)
        extends = sent.tip.prefix(len(before.tip)) == before.tip
        return sent.rules.readable(tokens) if same and extends and sent.at - before.at < _lifetime(before) else 0


def _lifetime(sent: Sent) -> float:
    if sent.rules.style is not CacheStyle.BREAKPOINTS:
        return sent.rules.lifetime_seconds
    marks = sent.request.breakpoints
    return min((lifetime for position, lifetime in marks if position.section is Section.MESSAGES), default=0)
