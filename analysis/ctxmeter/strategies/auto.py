"""`auto`: the best legal mix for this provider, these prices and the state of the cache."""

from ctxmeter.compressors.router import Compressed
from ctxmeter.compressors.visible import Visible
from ctxmeter.conversation import Block
from ctxmeter.strategies.compress import Compress
from ctxmeter.strategies.edit import EditKind
from ctxmeter.strategies.policy import Moment, Options, Policy
from ctxmeter.strategies.stabilise import Stabilise
from ctxmeter.strategies.timing import ClearWhenItPays, EvictWhenItPays
from ctxmeter.strategies.ttl import Ttl

POINTER_WORTH_CHARS = 400


class Auto(Policy):
    """It leaves out `pin`, which on recorded sessions carries more than it spares."""

    needs = frozenset(EditKind)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        parts = (Stabilise, EvictWhenItPays, ClearWhenItPays, CompressBesideEviction, TtlBesideEviction)
        self._parts = [part(options) for part in parts]

    def choose(self, moment: Moment) -> None:
        for part in self._parts:
            part.step(moment)


class CompressBesideEviction(Compress):
    def shrink(self, moment: Moment, result: Block, call: Block | None, visible: Visible) -> Compressed | None:
        """A pointer keeps its target in the window, so it has to save more than a few lines."""
        shrunk = super().shrink(moment, result, call, visible)
        if shrunk and shrunk.targets and not moment.legal.isdisjoint((EditKind.EVICT, EditKind.CLEAR)):
            plain = super().shrink(moment, result, call, Visible())
            if len(plain.text if plain else result.text) - len(shrunk.text) < POINTER_WORTH_CHARS:
                return plain
        return shrunk


class TtlBesideEviction(Ttl):
    def evicts(self, moment: Moment) -> bool:
        removes = moment.route is not None if EditKind.EVICT in moment.legal else EditKind.CLEAR in moment.legal
        return removes and self.options.boldness > 0

    def expects_pauses(self, moment: Moment, recent: float) -> bool:
        """Less is at stake, since a cold prompt is cut down before it is written: one pause will do."""
        return not moment.subagent or super().expects_pauses(moment, recent)
