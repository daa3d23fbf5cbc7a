"""`ttl`: the cache lifetime that pays for the pauses in this thread."""

from ctxmeter.conversation import Section
from ctxmeter.strategies.edit import Edit, EditKind
from ctxmeter.strategies.eviction import move_frontier
from ctxmeter.strategies.policy import Moment, Options, Policy

CALLS_BEFORE_SHORTENING = 15
BENEFIT_OF_DOUBT = 2  # one pause is a sign of more to come


class Ttl(Policy):
    needs = frozenset({EditKind.LIFETIME})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._calls = 0
        self._size = 0.0
        self._written = 0.0  # under the long lifetime
        self._bridged = 0.0  # what the long lifetime keeps, or would have kept, through a pause

    def choose(self, moment: Moment) -> None:
        view, cache = moment.view, moment.cache
        short, long = cache.rules.lifetime_seconds, cache.rules.long_lifetime_seconds
        marks = moment.request.breakpoints
        if not long or not marks or marks[-1].position.section is not Section.MESSAGES:
            return
        view.lifetimes_steered = True
        standing, asked = view.latest(EditKind.LIFETIME), marks[-1].lifetime_seconds
        current = standing.lifetimes if standing and standing.lifetimes else (asked, asked)
        pays = self._long_pays(moment, short, long)
        # A longer life is bought by writing, so it waits until the prompt is written anyway.
        if pays and not cache.warm:
            settled = long
        elif not pays and (moment.subagent or (self._calls > CALLS_BEFORE_SHORTENING and not self.evicts(moment))):
            settled = short
        else:
            settled = current[0]
        lifetimes = settled, short if self.evicts(moment) else settled
        if lifetimes != current:
            moment.make(Edit(EditKind.LIFETIME, moment.directive_key, lifetimes=lifetimes))
        frontier = view.latest(EditKind.FRONTIER)
        moved = frontier is not None and frontier.history == view.tip.id
        if settled > lifetimes[1] and cache.is_cold and cache.idle_seconds and not moved:
            move_frontier(moment, len(view.items) - len(view.newborn()))

    def evicts(self, moment: Moment) -> bool:
        """If so, what follows the frontier will soon be written again, and gets the short lifetime."""
        return False

    def _long_pays(self, moment: Moment, short: int, long: int) -> bool:
        idle, size, rates = moment.cache.idle_seconds or 0, moment.view.size, moment.rates
        self._calls += 1
        self._bridged += min(self._size, size) * (short < idle <= long)
        self._written += size if idle > long else max(size - self._size, 0)
        self._size = size
        gain = self._bridged * (rates.cache_write - rates.cache_read)
        return BENEFIT_OF_DOUBT * gain > self._written * (rates.cache_write_long - rates.cache_write)
