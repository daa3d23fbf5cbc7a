"""`auto`: the best legal mix for this provider, these prices and the state of the cache."""

from bisect import bisect_left

from ctxmeter.strategies.compress import Compress
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.eviction import NOTE_TOKENS, Evictor, move_frontier, old_results
from ctxmeter.strategies.policy import Moment, Options, Policy
from ctxmeter.strategies.provider_edit import best_clearance
from ctxmeter.strategies.stabilise import Stabilise
from ctxmeter.strategies.staleness import P, Staleness
from ctxmeter.strategies.ttl import Ttl
from ctxmeter.strategies.view import View

ALWAYS_KEPT = 3


class Auto(Policy):
    needs = frozenset(EditKind)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._parts = [part(options) for part in (Stabilise, EvictWhenItPays, ClearWhenItPays, Compress, Ttl)]

    def choose(self, moment: Moment) -> None:
        for part in self._parts:
            part.step(moment)


class EvictWhenItPays(Policy):
    needs = frozenset({EditKind.EVICT})

    def start(self, view: View) -> None:
        self._staleness = Staleness(view, self.options.boldness)
        self._evictor = Evictor()

    def choose(self, moment: Moment) -> None:
        view, cache, rates = moment.view, moment.cache, moment.rates
        self._staleness.update()
        old = old_results(view, ALWAYS_KEPT)
        if not old or moment.route is None:
            return
        limit = (view.results[old].pair or view.results[old]).index
        step, write = view.step, moment.write_price
        best, chosen, stale, going = 0.0, 0, [], set()
        freed = rent = freed_warm = 0.0
        for item in reversed(self._staleness.candidates):
            since = self._staleness.stale_from(item)
            if (
                item.index >= limit
                or since > step
                or any(not p.removed and p.index not in going for p in item.pointers)
            ):
                continue
            stale.append(item)
            going.add(item.index)
            size = item.size - NOTE_TOKENS
            freed += size
            rent += size * (step - since + 1)
            read = cache.still_read(item.index)
            rebuilt = view.size_before(cache.warm) - view.size_before(read)
            freed_warm += size * (item.index < cache.warm)
            cost = (rebuilt - freed_warm) * (write - rates.cache_read) - (freed - freed_warm) * write
            future = freed * rates.cache_read * P.horizon * step
            if rent * rates.cache_read >= P.alpha * cost * (1 if read else P.deep) and future - cost > best:
                best, chosen = future - cost, len(stale)
        if chosen and self._evictor.evict(moment, stale[:chosen]):
            self._staleness.candidates = [item for item in self._staleness.candidates if not item.removed]
            young = [item.index for item in self._staleness.candidates if item.step >= step - P.young]
            move_frontier(moment, min([limit, *young]))


P.young = 10


class ClearWhenItPays(Policy):
    needs = frozenset({EditKind.CLEAR})

    def choose(self, moment: Moment) -> None:
        view, cache, rates = moment.view, moment.cache, moment.rates
        if EditKind.EVICT in moment.legal or not (old := old_results(view, ALWAYS_KEPT)):
            return
        if cache.warm and (view.step % 5 or not P.clear_warm):
            return
        young = bisect_left(view.results, view.step - P.clear_age, key=lambda item: item.step)
        clearance = best_clearance(view, view.results[min(old, young)].index, P.clear_inputs)
        if not clearance:
            return
        cost = (view.size_before(cache.warm) - clearance.freed) * (moment.write_price - rates.cache_read)
        if cache.warm == 0 or clearance.freed * rates.cache_read * view.step > P.clear_warm * cost:
            clearance.make(moment)
