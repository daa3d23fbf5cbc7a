"""`dedup`: a result that is identical to one still in the window becomes a pointer to it."""

from ctxmeter.compressors.envelopes import unwrap
from ctxmeter.compressors.router import Compressed, deduplicate
from ctxmeter.compressors.visible import Visible
from ctxmeter.conversation import Block
from ctxmeter.strategies.birth import AtBirth
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.policy import Moment
from ctxmeter.strategies.view import Item, View


class Dedup(AtBirth):
    kind = EditKind.DEDUP
    needs = frozenset({kind})

    def start(self, view: View) -> None:
        super().start(view)
        self._bodies: set[int] = set()

    def show(self, result: Item, call: Block | None) -> None:
        super().show(result, call)
        self._bodies.add(hash(unwrap(result.text).body))

    def shrink(self, moment: Moment, result: Block, call: Block | None, visible: Visible) -> Compressed | None:
        """The search goes through every earlier result, so it is made only for a text that has been seen."""
        return deduplicate(result.text, call, visible) if hash(unwrap(result.text).body) in self._bodies else None
