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


class Clearance(NamedTuple):
    first_kept: Item
    spared_tools: frozenset[str]
    first_changed: int
    freed: float
    """Tokens, beyond what is cleared already."""
    at_risk: float
    """Those of them that are expected to be needed again."""

    def make(self, moment: Moment) -> None:
        spared = tuple(sorted(self.spared_tools))
        moment.make(Edit(EditKind.CLEAR, moment.view.tip.id, position=self.first_kept.position, spared_tools=spared))
        move_frontier(moment, self.first_kept.index)


def clearances(view: View, limit: int, risk: Risk = lambda _: 0) -> Iterator[Clearance]:
    """The ways to clear results before the item at `limit`, with and without the reads of files."""
    actions = {name: tool_action(name) for name in {call.block.name for call in view.calls}}
    always = frozenset(name for name, action in actions.items() if action not in FETCHABLE)
    readers = frozenset(name for name, action in actions.items() if action is Action.READ)
    for spared in dict.fromkeys([always, always | readers]):
        while blocking := (yield from _frontiers(view, limit, spared, risk)):
            spared |= {blocking}


def _frontiers(view: View, limit: int, spared: frozenset[str], risk: Risk) -> Generator[Clearance, None, str]:
    """A result that must stay stops the frontier. Returns its tool, which would have to be spared to get further."""
    standing = view.latest(EditKind.CLEAR)
    cleared_to = view.item_at(standing.position).index if standing and standing.position else 0
    freed = at_risk = 0.0
    first_changed, last_pointer = limit, -1
    for call in view.calls:
        if freed > 0 and call.index >= cleared_to and call.index > last_pointer:
            yield Clearance(call, spared, first_changed, freed, at_risk)
        result, name = call.pair, call.block.name
        if result is None or result.index >= limit:
            break
        due = name not in spared
        if due:
            pointers = [pointer.pair for pointer in result.pointers if pointer.pair]
            if (not result.cleared and is_protected(result)) or any(each.block.name in spared for each in pointers):
                return name
            last_pointer = max([last_pointer, *(pointer.index for pointer in pointers)])
        if due != result.cleared:
            size = (len((result.edit or result.block).text) - len(CLEARED_TEXT)) / CHARS_PER_TOKEN
            first_changed = min(first_changed, result.index)
            freed += size if due else -size
            at_risk += risk(result) * due
    return ""
