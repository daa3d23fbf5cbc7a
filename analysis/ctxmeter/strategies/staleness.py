"""Which tool results and arguments the agent is unlikely to need again."""

import posixpath
from collections import defaultdict

from ctxmeter.agents import Action, FileSpan, tool_use
from ctxmeter.conversation import Kind
from ctxmeter.strategies.eviction import SMALLEST_EVICTED, is_evictable, is_protected
from ctxmeter.strategies.view import Item, View


class P:
    age = 4
    arg_age = 4
    work = 20
    edited_work = 40
    small = 0
    alpha = 1.0
    horizon = 1.0
    deep = 1.0
    pointers = 1
    clear_age = 10
    clear_inputs = frozenset()
    clear_warm = 2.0
    turn = 0


class Staleness:
    def __init__(self, view: View, boldness: float) -> None:
        self._view = view
        self.candidates: list[Item] = []
        """What may ever be evicted, in the order of the window."""
        self._files: dict[int, tuple[str, ...]] = {}
        self._touched: dict[str, int] = {}
        self._changed: dict[str, int] = {}
        self._reads: defaultdict[str, list[tuple[FileSpan, Item]]] = defaultdict(list)
        self._superseded: dict[int, int] = {}
        self._results_seen = 0

    def update(self) -> None:
        view, new = self._view, []
        for result in view.results[self._results_seen :]:
            if (call := result.pair) is None:
                continue
            use = tool_use(call.block)
            spans = use.reads + use.changes
            self._files[call.index] = self._files[result.index] = tuple(posixpath.basename(s.path) for s in spans)
            self._touched.update(dict.fromkeys(self._files[call.index], call.step))
            self._changed.update((posixpath.basename(s.path), call.step) for s in use.changes)
            if use.action is Action.READ and len(spans) == 1 and not result.block.is_error:
                self._supersede(spans[0], result)
            if call.size > 2 * SMALLEST_EVICTED and not call.removed and not is_protected(call):
                new.append(call)
            if is_evictable(result):
                new.append(result)
        self._results_seen = len(view.results)
        self.candidates += sorted(new, key=lambda item: item.index)

    def _supersede(self, span: FileSpan, result: Item) -> None:
        earlier = self._reads[span.path]
        covered = [
            read for read in earlier if span.covers(read[0]) and len(result.block.text) > len(read[1].block.text) / 2
        ]
        self._superseded.update((item.index, result.step) for _, item in covered)
        earlier[:] = [*(read for read in earlier if read not in covered), (span, result)]

    def stale_from(self, item: Item) -> float:
        """The step from which it may go."""
        if item.index in self._superseded:
            return self._superseded[item.index]
        due = item.step + (P.arg_age if item.block.kind is Kind.TOOL_CALL else P.age) + P.small / item.size
        for name in self._files[item.index]:
            due = max(due, self._touched[name] + P.work, self._changed.get(name, -1e9) + P.edited_work)
        return due
