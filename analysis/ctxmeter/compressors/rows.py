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
ALL_ERRORS = 200  # past this many, errors that differ only in time, position or size share a row
LONGEST_QUOTED = 60
AGAIN = "again_at_lines"
TROUBLE = re.compile(
    r"(?<![a-z/_.-])(?:warn(?:ing)?|fail(?:ed|ure|ing)?|fatal|panic|critical|denied|refused|timeout|timed out)"
    r"\b(?![/_-])"
    r"|(?<![/_.-])(?:error|exception)\b(?![/_-]|\.\w)"
)
TROUBLE_COLUMN = re.compile(
    r"(?:^|[._])(?:err|error|exception|failure|failed|warning)s?(?:$|[._]|(?-i:[A-Z]))|(?:exit|return)_?(?:code|status)",
    re.IGNORECASE,
)
BAD_VALUES = (
    (re.compile(r"status|code", re.IGNORECASE), re.compile(r'"?[45]\d\d"?')),
    (re.compile(r"(?:^|[._]|is)(?:ok|success|succeeded|passed|healthy|valid)$", re.IGNORECASE), re.compile("false")),
    (re.compile(r"level|severity", re.IGNORECASE), re.compile(r"[456]0|[ewf]|err|wrn|crit|severe", re.IGNORECASE)),
)
"""In a column of such a name, such a value reports trouble."""
LINE_COLUMN = re.compile(r"(?:^|\.)(?:start_?)?(?:line|row)(?:_?(?:no|number|start))?$", re.IGNORECASE)
MOMENT_COLUMN = re.compile(
    r"(?:^|[._@])(?:time|timestamp|ts|date|datetime|asctime|at)$|(?:req|request|trace|span|correlation)_?id$",
    re.IGNORECASE,
)
MEASURE_COLUMN = re.compile(r"line|row|col|offset|character|ms$|duration|elapsed|latency|size|bytes", re.IGNORECASE)
BARE_NUMBER = re.compile(r"(?<=:)\d+")
NOTHING = frozenset(["", "null", "false", "0", '""', "[]", "{}"])


class Sample(NamedTuple):
    columns: dict[str, list[str]]
    """Of the rows shown."""
    length: int
    summary: str
    """Each column's range, or the counts of its values, over all rows."""


def sample(columns: dict[str, list[str]], length: int) -> Sample:
    """Keeps the ends, every error, and rows with a rare or outlying value."""
    shown = {*range(FIRST), *range(length - LAST, length)}
    summaries = []
    line = min(filter(LINE_COLUMN.search, columns), key=lambda name: "end" in name, default="")
    errors = set(range(length) if line and _are_diagnostics(columns) else ())
    telling: list[list[str]] = []
    for name, cells in columns.items():
        counts = Counter(cells)
        errors.update(bad := _errors(name, cells, counts))
        if len(counts) > 1:
            numbers = _numbers(counts)
            shown.update(rare(cells, counts), _outliers(cells, numbers))
            summaries.append(f"{name}: {_summary(counts, numbers)}")
            if bad or not (MOMENT_COLUMN.search(name) or (numbers and MEASURE_COLUMN.search(name))):
                telling.append(cells if bad else [BARE_NUMBER.sub("", c) if c[:1] in "[{" else c for c in cells])
    alike: dict[object, list[int]] = {}
    for row in sorted(errors):
        alike.setdefault(tuple(cells[row] for cells in telling) if len(errors) > ALL_ERRORS else row, []).append(row)
    others = {first: [row for row in rest if row not in shown] for first, *rest in alike.values()}
    kept = sorted(shown.union(others))
    chosen = {name: [cells[row] for row in kept] for name, cells in columns.items()}
    if line and any(others.values()):
        chosen[AGAIN] = [" ".join(dict.fromkeys(columns[line][row] for row in others.get(at, ()))) for at in kept]
    return Sample(chosen, len(kept), "; ".join(summaries))


def _are_diagnostics(columns: dict[str, list[str]]) -> bool:
    """Each of a linter's messages is an error or a warning, whether it says so or not. A log's have times."""
    return any(name.lower().endswith("message") for name in columns) and not any(map(MOMENT_COLUMN.search, columns))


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
        bad = {cell for cell in counts if TROUBLE.search(cell.lower())}
        bad.update(*(filter(value.fullmatch, counts) for column, value in BAD_VALUES if column.search(name)))
    return [row for row, cell in enumerate(cells) if cell in bad] if bad else []


def rare(cells: Sequence[str], counts: Counter[str]) -> list[int]:
    """Values that few rows have, in a column where nearly all rows share a few. An absent cell is a value."""
    limit = RARE_SHARE * len(cells)
    seldom = {cell for cell, count in counts.items() if count <= limit}
    if sum(counts[cell] for cell in seldom) > 2 * limit:
        seldom &= {"", "null"}
    rows = [row for row, cell in enumerate(cells) if cell in seldom] if seldom else []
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
