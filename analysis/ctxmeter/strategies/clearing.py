"""Choosing what the provider clears. It goes oldest first, spares only whole tools, and leaves no note of ours."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from ctxmeter.agents import Action, tool_action
from ctxmeter.agents.vocabulary import CHANGES, LOOKS
from ctxmeter.strategies.edit import Edit, EditKind
from ctxmeter.strategies.eviction import is_protected, move_frontier
from ctxmeter.strategies.policy import Moment
from ctxmeter.strategies.view import CHARS_PER_TOKEN, CLEARED_TEXT, Item, View

FETCHABLE = LOOKS | CHANGES | {Action.SHELL, Action.WEB}
"""The call stays, so the agent can read the file or run the command again."""

type Risk = Callable[[Item], float]


class Scope(NamedTuple):
    spared_tools: frozenset[str]
    cleared_inputs: frozenset[str]


class Clearance(NamedTuple):
    first_kept: Item
    scope: Scope
    first_changed: int
    freed: float
    """Tokens, beyond what is cleared already."""
    at_risk: float
    """Those of them that are expected to be needed again."""

    def make(self, moment: Moment) -> None:
        spared, inputs = (tuple(sorted(tools)) for tools in self.scope)
        history, position = moment.view.tip.id, self.first_kept.position
        moment.make(Edit(EditKind.CLEAR, history, position=position, spared_tools=spared, cleared_inputs=inputs))
        move_frontier(moment, self.first_kept.index)


def clearances(view: View, limit: int, risk: Risk | None = None) -> Iterator[Clearance]:
    """The ways to clear what is before the item at `limit`.

    Given a measure of risk, they include sparing the reads of files, and clearing the text that edits wrote to files.
    """
    actions = {name: tool_action(name) for name in {call.block.name for call in view.calls}}
    always = frozenset(name for name, action in actions.items() if action not in FETCHABLE)
    readers = frozenset(name for name, action in actions.items() if risk and action is Action.READ)
    writers = frozenset(name for name, action in actions.items() if risk and action in CHANGES)
    scopes = (Scope(spared, inputs) for spared in (always, always | readers) for inputs in (frozenset(), writers))
    waiting = list(dict.fromkeys(scopes))
    for scope in waiting:
        narrower = yield from _frontiers(view, limit, scope, risk)
        if narrower and narrower not in waiting:
            waiting.append(narrower)


def _frontiers(view: View, limit: int, scope: Scope, risk: Risk | None) -> Generator[Clearance, None, Scope | None]:
    """A block that must stay stops the frontier. Returns the scope without its tool, which could get further."""
    standing, (spared, inputs) = view.latest(EditKind.CLEAR), scope
    cleared_to = view.item_at(standing.position).index if standing and standing.position else 0
    freed = at_risk = 0.0
    first_changed, last_pointer = limit, -1
    for call in view.calls:
        if freed > 0 and call.index >= cleared_to and call.index > last_pointer:
            yield Clearance(call, scope, first_changed, freed, at_risk)
        result, name = call.pair, call.block.name
        if result is None or result.index >= limit:
            break
        for item, due in ((result, name not in spared), (call, name in inputs)):
            if due and _must_stay(item, spared):
                return Scope(spared | {name} if item is result else spared, inputs - {name})
            if due and item.pointers and item.pointers[-1].pair:
                last_pointer = max(last_pointer, *(pointer.pair.index for pointer in item.pointers if pointer.pair))
            if due != item.cleared:
                size = (len((item.edit or item.block).text) - len(CLEARED_TEXT)) / CHARS_PER_TOKEN
                first_changed = min(first_changed, item.index)
                freed += size if due else -size
                at_risk += risk(item) if risk and due else 0
    return None


def _must_stay(item: Item, spared: frozenset[str]) -> bool:
    if item.pointers and any(not each.pair or each.pair.block.name in spared for each in item.pointers):
        return True
    return not item.cleared and is_protected(item)
