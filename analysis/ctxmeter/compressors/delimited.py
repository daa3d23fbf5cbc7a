"""Comma-, tab- and bar-separated tables: constant columns are said once, and long tables are sampled."""

import re

from ctxmeter.compressors import rows
from ctxmeter.compressors.shrinking import Shrunk

FEWEST_ROWS = 8
SEPARATORS = ",\t|;"
QUOTED_CELL = r'{0}("(?:[^"]|"")*+"(?={0}|$)|[^{0}]*)'
COLUMN_NAME = re.compile(r'[ "\ufeff]*[^\W\d][\w .%/()#-]{0,100}[ "\r]*')
CONSTANT = "column {position}, {name}, is always: {value}"


def fold_constants(text: str) -> Shrunk | None:
    table = _read(text)
    if table is None:
        return None
    separator, columns = table
    constant = {name for name, cells in columns.items() if len(set(cells)) == 1}
    if not constant or len(constant) == len(columns):
        return None
    said = [
        CONSTANT.format(position=position, name=name, value=cells[0])
        for position, (name, cells) in enumerate(columns.items(), 1)
        if name in constant
    ]
    varying = {name: cells for name, cells in columns.items() if name not in constant}
    return Shrunk("\n".join([*said, *_lines(separator, varying)]), "constant columns said once")


def sample(text: str) -> Shrunk | None:
    length = text.count("\n")
    table = _read(text) if length > rows.LONG else None
    if table is None:
        return None
    separator, columns = table
    columns, shown, summary = rows.sample(columns, length)
    kept = [*_lines(separator, columns), f"All rows: {summary}"]
    return Shrunk("\n".join(kept), f"{shown} of {length} rows: the ends, errors and outliers", lossy=True)


def _lines(separator: str, columns: dict[str, list[str]]) -> list[str]:
    return [separator.join(columns), *map(separator.join, zip(*columns.values(), strict=True))]


def _read(text: str) -> tuple[str, dict[str, list[str]]] | None:
    header, _, body = text.partition("\n")
    separator = max(SEPARATORS, key=header.count)
    names = header.split(separator)
    if len(names) < 2 or len(set(names)) < len(names) or not all(map(COLUMN_NAME.fullmatch, names)):
        return None
    split = re.compile(QUOTED_CELL.format(re.escape(separator))).findall
    table = [split(separator + line) if '"' in line else line.split(separator) for line in body.split("\n")]
    if len(table) < FEWEST_ROWS or any(len(row) != len(names) for row in table):
        return None
    return separator, {name: list(cells) for name, cells in zip(names, zip(*table, strict=True), strict=True)}
