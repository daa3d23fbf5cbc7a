"""The strategies by name."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from ctxmeter.errors import CtxmeterError
from ctxmeter.strategies.policy import Options, Policy

OFF = "off"


class Entry(NamedTuple):
    summary: str
    policy: Callable[[Options], Policy]


# A combination runs its parts in this order, whatever the order of their names.
STRATEGIES: dict[str, Entry] = {}


class Strategy(Struct, frozen=True):
    name: str
    options: Options = Options()

    def policies(self) -> list[Policy]:
        """Fresh ones, for one thread."""
        return [STRATEGIES[part].policy(self.options) for part in self.name.split("+") if part in STRATEGIES]


def parse(name: str, options: Options | None = None) -> Strategy:
    """A strategy's name, several joined by `+`, or `off`."""
    known = r"off|dedup|sliding-\d+|batched|truncate|compress|stabilise|ttl|provider-edit|pin|auto"
    if not all(re.fullmatch(known, part) for part in name.split("+")):
        raise CtxmeterError(f"There is no strategy {name!r}.")
    return Strategy(name, options or Options())
