"""`ttl`: the cache lifetime that pays for the pauses in this thread."""

from ctxmeter.conversation import Section
from ctxmeter.strategies.edit import Edit, EditKind
from ctxmeter.strategies.policy import Moment, Options, Policy

PRIOR_CALLS = 30


class Ttl(Policy):
    needs = frozenset({EditKind.LIFETIME})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._calls = 0
        self._bridged = 0.0  # tokens that the long lifetime keeps, or would have kept, through a pause
        self._written = 0.0
        self._size = 0.0

    def choose(self, moment: Moment) -> None:
        view, cache, rates, rules = moment.view, moment.cache, moment.rates, moment.cache.rules
        asked = [life for position, life in moment.request.breakpoints if position.section is Section.MESSAGES]
        short, long = rules.lifetime_seconds, rules.long_lifetime_seconds
        if not asked or not long:
            return
        idle, size = cache.idle_seconds or 0, view.size
        self._calls += 1
        self._bridged += self._size * (short < idle <= long)
        self._written += size if idle > long else max(size - self._size, 0)
        self._size = size
        gain = self._bridged * (rates.cache_write - rates.cache_read)
        pays = gain > self._written * (rates.cache_write_long - rates.cache_write)
        standing = view.latest(EditKind.LIFETIME)
        current = standing.lifetimes[1] if standing and standing.lifetimes else asked[-1]
        wanted = current
        if pays and not cache.warm:
            wanted = long
        elif not pays and (moment.subagent or self._calls > PRIOR_CALLS):
            wanted = short
        if wanted != current:
            moment.make(Edit(EditKind.LIFETIME, moment.directive_key, lifetimes=(wanted, wanted)))
