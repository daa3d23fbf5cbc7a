"""What a terminal would not have left on the screen: colours, and progress bars written over themselves."""

import re

from ctxmeter.compressors.shrinking import Shrunk

ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,60}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][AB012])")
RULE = re.compile(r"([━─═⎯█▒░])\1{11,}")
PROGRESS = re.compile(r"\d%|\d/\d|\d ?[kKMG]i?B")
TROUBLE = re.compile(r"error|warn|fail|fatal", re.IGNORECASE)


def clean(text: str) -> Shrunk | None:
    cleaned = ESCAPE.sub("", text) if "\x1b" in text else text
    if "\r" in cleaned:
        cleaned = "\n".join(map(_last_drawn, cleaned.split("\n")))
    return Shrunk(cleaned, "terminal codes removed", lossy=True) if cleaned != text else None


def shorten_rules(text: str) -> Shrunk | None:
    shorter = text if text.isascii() else RULE.sub(r"\1\1\1", text)
    return Shrunk(shorter, "rules shortened", lossy=True) if shorter != text else None


def _last_drawn(line: str) -> str:
    """A carriage return may also be an old line ending, so only progress reports are dropped."""
    *earlier, last = line.rstrip("\r").split("\r")
    kept = [part for part in earlier if part.strip() and (TROUBLE.search(part) or not PROGRESS.search(part))]
    return "\n".join([*kept, last])
