"""`provider-edit`: Anthropic's own clearing of tool results, with a frontier that moves only when the cache is cold."""

from typing import NamedTuple

from ctxmeter.agents import Action, tool_action
from ctxmeter.agents.vocabulary import CHANGES, LOOKS
from ctxmeter.strategies.edit import Edit, EditKind
from ctxmeter.strategies.eviction import is_protected, move_frontier, old_results
from ctxmeter.strategies.policy import Moment, Policy
from ctxmeter.strategies.view import Item, View

FETCHABLE = LOOKS | CHANGES | {Action.SHELL, Action.WEB}
"""The provider leaves no note of ours, so it may clear only what the agent can get again."""


class Clearance(NamedTuple):
    freed: float
    """Tokens, beyond what is cleared already."""
    first_kept: Item
    spared_tools: frozenset[str]
    cleared_inputs: frozenset[str]

    def make(self, moment: Moment) -> None:
        spared, inputs = tuple(sorted(self.spared_tools)), tuple(sorted(self.cleared_inputs))
        position = self.first_kept.position
        moment.make(
            Edit(EditKind.CLEAR, moment.view.tip.id, position=position, spared_tools=spared, cleared_inputs=inputs)
        )
        move_frontier(moment, self.first_kept.index)


def best_clearance(view: View, limit: int, inputs: frozenset[Action] = frozenset()) -> Clearance | None:
    """The most that can go of the tool calls before the item at `limit`.

    The provider clears oldest first and spares only whole tools, so a result that must stay either stops the frontier
    or spares its tool.
    """
    names = {call.block.name for call in view.calls}
    spared = frozenset(name for name in names if tool_action(name) not in FETCHABLE)
    cleared_inputs = frozenset(name for name in names if tool_action(name) in inputs)
    best = None
    while True:
        found, blocking = _furthest(view, limit, spared, cleared_inputs - spared)
        if found and (best is None or found.freed > best.freed):
            best = found
        if not blocking:
            return best
        spared |= {blocking}


def _furthest(view: View, limit: int, spared: frozenset[str], inputs: frozenset[str]) -> tuple[Clearance | None, str]:
    """Also names the tool whose result stopped it."""
    freed = -sum(item.size_uncleared for item in {*view.removals} if item.cleared)
    best, pointers_end = None, -1
    for call in view.calls:
        if freed > 0 and pointers_end < call.index:
            best = Clearance(freed, call, spared, inputs)
        result, name = call.pair, call.block.name
        if result is None or result.index >= limit:
            break
        if name in spared:
            continue
        pointers = [pointer.pair for pointer in result.pointers if pointer.pair]
        if is_protected(result) or any(pointer.block.name in spared for pointer in pointers):
            return best, name
        pointers_end = max([pointers_end, *(pointer.index for pointer in pointers)])
        freed += result.size_uncleared + call.size_uncleared * (name in inputs)
    return best, ""


class ProviderEdit(Policy):
    needs = frozenset({EditKind.CLEAR})

    def choose(self, moment: Moment) -> None:
        view = moment.view
        if moment.cache.warm or not (old := old_results(view, max(self.options.keep, 1))):
            return
        clearance = best_clearance(view, view.results[old].index)
        if clearance and clearance.freed >= self.options.batch_tokens:
            clearance.make(moment)
