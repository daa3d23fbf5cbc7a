"""Finds the JSON documents and JSON Lines in an output, and respells them. Other lines stay as they are."""

import json
import re

from ctxmeter.compressors import rows
from ctxmeter.compressors.json_notation import Notation, Number, Value
from ctxmeter.compressors.shrinking import Shrunk

SHORTEST = 120  # characters
MOST_FAILURES = 20  # each costs time in proportion to the text
OPENING = re.compile(r'^(?:\{\s*"|\[\s*[\[{"\d-])', re.MULTILINE)
NEXT_LINE = re.compile(r"\r?\n(?=\{)")
LINE_END = re.compile(r"\r?$", re.MULTILINE)
SURROGATE = re.compile(r"[\ud800-\udfff]")


def _object(pairs: list[tuple[str, Value]]) -> dict[str, Value]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a repeated key would be lost")
    return value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number, parse_int=Number, parse_constant=_refuse)


def respell(text: str) -> Shrunk | None:
    return _rewrite(text, Notation(may_sample=False))


def sample(text: str) -> Shrunk | None:
    notation = Notation(may_sample=True)
    shrunk = _rewrite(text, notation) if text.count(",") >= rows.LONG or text.count("}\n{") >= rows.LONG else None
    return shrunk if notation.sampled else None


def _rewrite(text: str, notation: Notation) -> Shrunk | None:
    out: list[str] = []
    done = position = failures = 0
    while failures < MOST_FAILURES and (opening := OPENING.search(text, position)):
        values, end = _documents(text, opening.start())
        position = max(end, opening.end())
        failures += not values
        if end - opening.start() >= SHORTEST and (written := _write(values, notation)):
            out += [text[done : opening.start()], written]
            done = end
    if not out:
        return None
    legend = "JSON, long arrays cut to ends, errors and outliers" if notation.sampled else "JSON, compacted"
    return Shrunk("".join([*out, text[done:]]), legend, lossy=notation.sampled)


def _documents(text: str, start: int) -> tuple[list[Value], int]:
    """The documents that follow one another from `start`, each ending a line, and where the last ends."""
    values: list[Value] = []
    end = start
    while True:
        try:
            value, after = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            break
        if not LINE_END.match(text, after):
            break
        values.append(value)
        end = after
        following = NEXT_LINE.match(text, end)
        if following is None:
            break
        start = following.end()
    return values, end


def _write(values: list[Value], notation: Notation) -> str | None:
    try:
        written = notation.write(values[0]) if len(values) == 1 else f"lines {notation.write(values)}"
    except ValueError:
        return None
    return None if not written.isascii() and SURROGATE.search(written) else written
