"""Getting an original back, whole or in part. Agents wait for this, so it imports little."""

import re
from pathlib import Path

from ctxmeter import paths
from ctxmeter.errors import CtxmeterError
from ctxmeter.store import originals

LINE_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:([-:,])\s*([0-9]{1,9})?\s*)?")


def recall(id: str | int, *, lines: str = "", pattern: str = "", store: Path | None = None) -> str:
    """The exact text that a note names.

    `lines` ("40-80", "40-" or "40") keeps a range, counted from 1. `pattern` keeps the lines that match a regular
    expression, each with its number in front. Raises `CtxmeterError` if there is no such text.
    """
    text = originals.read(store or paths.store_path(), str(id).strip())
    if not lines and not pattern:
        return text
    every = re.findall(r"[^\n]*\n|[^\n]+", text)
    first, last = _range(lines, len(every)) if lines else (1, len(every))
    chosen = every[first - 1 : last]
    if not pattern:
        return "".join(chosen)
    try:
        wanted = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise CtxmeterError(f"{pattern!r} is not a regular expression: {error}.") from error
    numbered = enumerate(chosen, first)
    return "".join(f"{number}:{line}" for number, line in numbered if wanted.search(line.rstrip("\r\n")))


def _range(lines: str, length: int) -> tuple[int, int]:
    match = LINE_RANGE.fullmatch(lines)
    if match is None:
        raise CtxmeterError(f"{lines!r} is not a range of lines. Write 40-80, 40- or 40.")
    first = int(match[1])
    last = int(match[3] or length) if match[2] else first
    if not 1 <= first <= min(last, length):
        raise CtxmeterError(f"There are no lines {lines}: this text has lines 1-{length}.")
    return first, last
