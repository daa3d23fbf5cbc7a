"""`provider-edit`: Anthropic's own clearing of tool results, with a frontier that moves only when the cache is cold."""

from ctxmeter.strategies.clearing import clearances
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.eviction import old_results
from ctxmeter.strategies.policy import Moment, Policy


class ProviderEdit(Policy):
    needs = frozenset({EditKind.CLEAR})

    def choose(self, moment: Moment) -> None:
        view = moment.view
        if not moment.cache.is_cold or not (old := old_results(view, max(self.options.keep, 1))):
            return
        free = (each for each in clearances(view, view.results[old].index) if each.first_changed >= moment.cache.warm)
        best = max(free, key=lambda each: each.freed, default=None)
        if best and best.freed >= self.options.batch_tokens:
            best.make(moment)
