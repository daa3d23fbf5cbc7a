"""When removing stale content pays for the part of the cache that it breaks.

When the cache is cold that costs nothing. When it is warm, stale content goes once the reads paid for it add up to
the price of removing it, and only if the thread is likely to last until that is earned back.
"""

from functools import cache
from operator import itemgetter

from ctxmeter.billing.cache_rules import CacheStyle
from ctxmeter.strategies.clearing import Clearance, clearances
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.eviction import Evictor, move_frontier, old_results
from ctxmeter.strategies.policy import Moment, Policy
from ctxmeter.strategies.staleness import Stale, Staleness, patience_for
from ctxmeter.strategies.view import Item, View

ALWAYS_KEPT = 3
CALLS_TO_COME = 0.4
"""As a share of the calls so far: the longer a thread has run, the longer it is likely to go on."""
COLD_PATIENCE = 0.5
SOON = 1 / 4  # of the patience
REGRET = 3
"""Clearing a result that is needed again is taken to cost this many times its size, plus that of asking."""
ASKING_TOKENS = 300
WEIGHED_PER_CALL = 32  # a longer list is weighed less often, so that a call's work stays bounded


def rebuild_cost(moment: Moment, first_changed: int, freed: float, freed_warm: float) -> float:
    """What this call costs more if `freed` tokens go, of which `freed_warm` would have been read from the cache."""
    view, cache, write = moment.view, moment.cache, moment.write_price
    rewritten = view.size_before(cache.warm) - view.size_before(cache.still_read(first_changed))
    return (rewritten - freed_warm) * (write - moment.rates.cache_read) - (freed - freed_warm) * write


class _Weighing(Policy):
    def start(self, view: View) -> None:
        self._staleness = Staleness(view)

    def patience(self, moment: Moment) -> float:
        """Shorter when there is no cache to break: the chance may not come again soon."""
        return patience_for(self.options.boldness) * (COLD_PATIENCE if moment.cache.is_cold else 1)

    def limit(self, moment: Moment, to_weigh: int) -> int:
        """The first item that must stay whatever its age; 0 if this call is not one on which to weigh."""
        view, cache = moment.view, moment.cache
        old = old_results(view, ALWAYS_KEPT)
        cold = cache.is_cold and cache.rules.style is not CacheStyle.NONE
        if not old or not (cold or view.step % (1 + to_weigh // WEIGHED_PER_CALL) == 0):
            return 0
        return (view.results[old].pair or view.results[old]).index


class EvictWhenItPays(_Weighing):
    needs = frozenset({EditKind.EVICT})

    def start(self, view: View) -> None:
        super().start(view)
        self._evictor = Evictor()

    def choose(self, moment: Moment) -> None:
        staleness = self._staleness
        staleness.update()
        if moment.route is None or not (limit := self.limit(moment, len(staleness.candidates))):
            return
        going = self._worth_evicting(moment, limit)
        evicted = sum(self._evictor.evict(moment, each.item, only_replaced=each.only_replaced) for each in going)
        if going:
            staleness.forget(going)
        if evicted:
            # The frontier stays before what will soon go stale, unless all after it has a shorter life than a pause.
            soon = 0 if moment.write_price > moment.rates.cache_write else self.patience(moment) * SOON
            young = (each.item.index for each in staleness.candidates if each.item.step >= moment.view.step - soon)
            move_frontier(moment, min(limit, next(young, limit)))

    def _worth_evicting(self, moment: Moment, limit: int) -> list[Stale]:
        """Newest first, as far back as gains the most."""
        step, read, patience = moment.view.step, moment.rates.cache_read, self.patience(moment)
        stale: list[Stale] = []
        going: set[Item] = set()
        best = freed = freed_warm = rent = 0.0
        chosen = 0
        for candidate in reversed(self._staleness.candidates):
            item = candidate.item
            found = self._staleness.stale(candidate, patience, moment.cache.is_cold) if item.index < limit else None
            if found is None or not all(pointer.removed or pointer in going for pointer in item.pointers):
                continue
            stale.append(found)
            going.add(item)
            freed += found.tokens
            freed_warm += found.tokens * (item.index < moment.cache.warm)
            rent += found.tokens * (step - found.since + 1) * read
            cost = rebuild_cost(moment, item.index, freed, freed_warm)
            gain = freed * read * CALLS_TO_COME * step - cost
            if rent >= cost and gain > best:
                best, chosen = gain, len(stale)
        return stale[:chosen]


class ClearWhenItPays(_Weighing):
    needs = frozenset({EditKind.CLEAR})

    def choose(self, moment: Moment) -> None:
        view = moment.view
        if EditKind.EVICT in moment.legal or not (limit := self.limit(moment, len(view.calls))):
            return
        self._staleness.update()
        patience, standing = self.patience(moment), view.latest(EditKind.CLEAR)
        waited = view.step - (view.item_at(standing.position).step if standing and standing.position else 0)

        @cache
        def risk(item: Item) -> float:
            return self._staleness.chance_of_use(item, patience) * (item.size + ASKING_TOKENS)

        options = clearances(view, limit, risk)
        gain, best = max(
            ((_gain(moment, each, waited), each) for each in options), key=itemgetter(0), default=(0, None)
        )
        if best and gain > 0:
            best.make(moment)


def _gain(moment: Moment, clearance: Clearance, waited: int) -> float:
    read, freed = moment.rates.cache_read, clearance.freed
    cost = rebuild_cost(moment, clearance.first_changed, freed, freed * (clearance.first_changed < moment.cache.warm))
    worth = freed - REGRET * clearance.at_risk
    if worth <= 0 or freed * read * waited / 2 < cost:
        return 0
    return worth * read * CALLS_TO_COME * moment.view.step - cost
