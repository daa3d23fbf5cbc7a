"""Indented JSON that does not parse, most often because `head` cut it off, loses its spacing and no more."""

import re

from ctxmeter.compressors.shrinking import Shrunk

STRING = r'"(?:[^"\\\n]|\\.)*+"'
LINE = rf"[ \t]++(?:{STRING}: ?)?(?:{STRING}|[\w.+-]++|[\[\]{{}}, ]++),?\r?$"
FRAGMENT = re.compile(rf"^[\[{{]\r?(?:\n{LINE}){{8,}}+", re.MULTILINE)
OPENING = re.compile(rf'\r?\n[ \t]++(?:"([\w$@/-]++)": ?|({STRING}:) ?)?')


def squeeze(text: str) -> Shrunk | None:
    squeezed = FRAGMENT.sub(_joined, text)
    return Shrunk(squeezed, "JSON's spacing removed") if squeezed != text else None


def _joined(fragment: re.Match[str]) -> str:
    """A line that ends without a comma or a bracket keeps its end, or two values would run together."""
    text = fragment[0]

    def opening(line: re.Match[str]) -> str:
        key = f"{line[1]}:" if line[1] else line[2] or ""
        closes = not key and text.startswith(("]", "}"), line.end())
        return key if closes or text[line.start() - 1] in ",[{" else f"\n{key}"

    return OPENING.sub(opening, text)
