"""Text that the model can still see earlier in the window becomes a pointer to it."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from ctxmeter.compressors.diffs import is_diff
from ctxmeter.compressors.notes import NOTE_MARK, counted, remark
from ctxmeter.compressors.numbering import without_numbers
from ctxmeter.compressors.origin import origin_of
from ctxmeter.compressors.shrinking import clearly_smaller
from ctxmeter.compressors.visible import Run, Source, Visible
from ctxmeter.conversation import Block

SHORTEST_RUN = 120  # characters hidden by one pointer
AS_ABOVE = "as above in"
DIFF_SIGNS = {"+": "added line", " ": "unchanged line"}
NO_LINE = "\n"  # equals no line of any text
STAYS = re.compile(r"^(?:FAIL|ERROR|E  |--- FAIL|not ok|error\b|\S+:? error\b)", re.MULTILINE)
"""That a failure is still there after a change is news, even in the same words."""
RECENT_RESULTS = 3
REMINDER = re.compile(r"(\s*<system-reminder>\n)([^<]{200,})(\n</system-reminder>\s*)")
FROM_THE_PERSON = re.compile(r"\buser\b", re.IGNORECASE)


class Pointed(NamedTuple):
    text: str
    targets: tuple[int, ...]


def _pointer(what: str, source: Source) -> str:
    return remark(f"{what} {AS_ABOVE} {origin_of(source.call).label}")


def identical(text: str, visible: Visible) -> Pointed | None:
    source = visible.showing(text)
    return Pointed(_pointer("same text", source), (source.block_id,)) if source else None


def whole(text: str, visible: Visible) -> Pointed | None:
    """All or nothing, since an agent cannot quote from a file that it sees in fragments."""
    if len(text) < SHORTEST_RUN:
        return None
    source = visible.holder(without_numbers(text).split("\n"))
    if source is None:
        return None
    lines = text.split("\n")
    between = _pointer(f"{counted(len(lines) - 2, 'line')}, unchanged,", source)
    pointed = f"{lines[0]}\n{between}\n{lines[-1]}"
    return Pointed(pointed, (source.block_id,)) if clearly_smaller(pointed, text) else None


def runs(text: str, visible: Visible) -> Pointed | None:
    """Each long repeated run keeps its first and last line, which show where it is in the earlier text."""
    if len(text) < SHORTEST_RUN:
        return None
    targets: dict[int, None] = {}
    lines = text.split("\n")
    lines = _pointed(lines, visible.runs(lines), "line", targets)
    for sign, noun in DIFF_SIGNS.items() if is_diff(text) else ():
        unsigned = [line[1:] if line.startswith(sign) else NO_LINE for line in lines]
        lines = _pointed(lines, visible.runs(unsigned), noun, targets)
    return Pointed("\n".join(lines), tuple(targets)) if targets else None


def _pointed(lines: list[str], found: Iterable[Run], noun: str, targets: dict[int, None]) -> list[str]:
    kept: list[str] = []
    done = 0
    for start, end, source in found:
        hidden = "\n".join(lines[start + 1 : end - 1])
        if len(hidden) >= SHORTEST_RUN and NOTE_MARK not in hidden and not STAYS.search(hidden):
            kept += [*lines[done : start + 1], _pointer(counted(end - start - 2, noun), source)]
            targets[source.block_id] = None
            done = end - 1
    return kept + lines[done:]


def reminder(tail: str, visible: Visible) -> Pointed | None:
    """An agent may add the same reminder to every result. One that mentions the user may be quoting them."""
    match = REMINDER.fullmatch(tail)
    if match is None or FROM_THE_PERSON.search(match[2]):
        return None
    ending = tail.strip()
    for source in visible.newest_first():
        if ending in source.shown[-len(tail) - 2 :]:
            return Pointed(match[1] + remark("same reminder as before") + match[3], (source.block_id,))
    return None


def asked_again(call: Block | None, visible: Visible) -> bool:
    """An agent that repeats a call just answered with a pointer wants the text itself."""
    return call is not None and any(
        source.call is not None and source.call.text == call.text and AS_ABOVE in source.shown
        for source in islice(visible.newest_first(), RECENT_RESULTS)
    )
