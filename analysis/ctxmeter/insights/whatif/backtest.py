"""The blind back-test: each call's cache reads, predicted from the requests and times alone."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from ctxmeter.billing.cache import PromptCache, Survival, Usage
from ctxmeter.conversation import Receipt
from ctxmeter.insights.whatif.lane import Lane, Scales
from ctxmeter.insights.whatif.steps import Step
from ctxmeter.strategies.edit import EditBook

TOLERANCE = 0.02
"""Of a call's input."""
SHORTEST_TELLING_PAUSE = 120  # seconds; a miss after less is not taken for an expiry


class Prediction(NamedTuple):
    usage: Usage
    read: float
    """What the receipt says."""
    matched: bool


def predict(steps: list[Step], scales: Scales, *, learn: bool = True) -> list[Prediction]:
    """With `learn`, a best-effort cache's lifetime follows the receipts of the calls before the one predicted."""
    cache, book, survival = PromptCache(), EditBook(), Survival()
    lanes: defaultdict[int, Lane] = defaultdict(lambda: Lane(book, scales))
    previous: dict[int, Step] = {}
    predictions = []
    for step in steps:
        lane, rules, now = lanes[step.lane], step.rules, step.call.started
        lane.editor.advance(step.request, step.provider, now, rules)
        if learn and rules.best_effort:
            rules = replace(rules, lifetime_seconds=survival.lifetime(rules.lifetime_seconds))
        usage = cache.bill(lane.prompt(step), rules, now)
        read = min((step.call.reply.receipt or Receipt()).cache_read, step.tokens)
        predictions.append(Prediction(usage, read, abs(usage.read - read) <= TOLERANCE * step.tokens))
        before = previous.get(step.lane)
        extends = before and step.kept and step.head is before.head
        if rules.best_effort and before and extends and now - before.call.started > SHORTEST_TELLING_PAUSE:
            survival.observe(now - before.call.started, read > before.tokens / 2)
        previous[step.lane] = step
    return predictions
