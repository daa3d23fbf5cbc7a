"""Long arrays and tables: which rows to show, and what to say about the rest."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LONG = 200
FIRST, LAST = 3, 2
FEW_VALUES = 12
RARE_SHARE = 0.02
MOST_OUTLIERS = 10  # for one column
ALL_ERRORS = 200  # past this many, rows with an error are shown once for each distinct message
LONGEST_QUOTED = 60
TROUBLE = re.compile(
    r"(?<![a-z/_.-])(?:warn(?:ing)?|fail(?:ed|ure|ing)?|fatal|panic|critical|denied|refused|timeout|timed out)"
    r"\b(?![/_-])"
    r"|(?<![/_.-])(?:error|exception)\b(?![/_-]|\.\w)"
)
TROUBLE_COLUMN = re.compile(r"(?:^|[._])(?:err|errors?|exception|failure|warnings?)(?:$|[._])", re.IGNORECASE)
MESSAGE_COLUMN = re.compile(r"message|msg|reason|detail|text|description|title", re.IGNORECASE)
STATUS_COLUMN = re.compile(r"status|code", re.IGNORECASE)
HTTP_ERROR = re.compile(r'"?[45]\d\d"?')
NOTHING = frozenset(["", "null", "false", "0", '""', "[]", "{}"])


class Sample(NamedTuple):
    shown: list[int]
    summary: str
    """Each column's range, or the counts of its values, over all rows."""


def sample(columns: dict[str, list[str]], length: int) -> Sample:
    """Keeps the ends, every error, and rows with a rare or outlying value."""
    shown = {*range(FIRST), *range(length - LAST, length)}
    summaries = []
    errors: dict[int, tuple[str, ...]] = {}
    for name, cells in columns.items():
        counts = Counter(cells)
        for row in _errors(name, cells, counts):
            errors[row] = (*errors.get(row, ()), cells[row])
        if len(counts) > 1:
            numbers = _numbers(counts)
            shown.update(_rare(cells, counts), _outliers(cells, numbers))
            summaries.append(f"{name}: {_summary(counts, numbers)}")
    if len(errors) > ALL_ERRORS:
        messages = [cells for name, cells in columns.items() if MESSAGE_COLUMN.search(name)]
        said = {(*errors[row], *(cells[row] for cells in messages)): row for row in sorted(errors, reverse=True)}
        shown.update(said.values())
    else:
        shown.update(errors)
    return Sample(sorted(shown), "; ".join(summaries))


def _numbers(counts: Counter[str]) -> dict[str, float]:
    try:
        numbers = {cell: float(cell) for cell in counts if cell not in ("", "null")}
    except ValueError:
        return {}
    return {cell: number for cell, number in numbers.items() if math.isfinite(number)}


def _errors(name: str, cells: Sequence[str], counts: Counter[str]) -> list[int]:
    if TROUBLE_COLUMN.search(name):
        bad = counts.keys() - NOTHING
    else:
        status = STATUS_COLUMN.search(name) is not None
        bad = {cell for cell in counts if TROUBLE.search(cell.lower()) or (status and HTTP_ERROR.fullmatch(cell))}
    return [row for row, cell in enumerate(cells) if cell in bad] if bad else []


def _rare(cells: Sequence[str], counts: Counter[str]) -> list[int]:
    """Values that few rows have, in a column where nearly all rows share a few. An absent cell is a value."""
    limit = RARE_SHARE * len(cells)
    rare = {cell for cell, count in counts.items() if count <= limit}
    if sum(counts[cell] for cell in rare) > 2 * limit:
        rare &= {"", "null"}
    rows = [row for row, cell in enumerate(cells) if cell in rare] if rare else []
    firsts = {cells[row]: row for row in reversed(rows)}
    return [*firsts.values(), *rows[:MOST_OUTLIERS]]


def _outliers(cells: Sequence[str], numbers: dict[str, float]) -> Iterator[int]:
    ranked = sorted((numbers[cell], row) for row, cell in enumerate(cells) if cell in numbers)
    if ranked:
        low, high = ranked[len(ranked) // 10][0], ranked[len(ranked) * 9 // 10][0]
        reach = 2 * (high - low)
        yield from (row for value, row in ranked[:MOST_OUTLIERS] if value < low - reach)
        yield from (row for value, row in ranked[-MOST_OUTLIERS:] if value > high + reach)


def _summary(counts: Counter[str], numbers: dict[str, float]) -> str:
    short = all(len(cell) <= LONGEST_QUOTED and "\n" not in cell for cell in counts)
    if short and len(counts) <= FEW_VALUES:
        return ", ".join(f"{cell or 'absent'} x{count}" for cell, count in counts.most_common())
    if numbers:
        return f"{min(numbers, key=numbers.__getitem__)} to {max(numbers, key=numbers.__getitem__)}"
    present = counts.keys() - {""}
    return f"{len(present)} distinct" + (f", {min(present)} to {max(present)}" if short else "")
