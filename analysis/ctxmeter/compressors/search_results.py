"""grep's `path:line:text`, regrouped under each path without loss."""

import os.path
import re
from itertools import groupby
from typing import NamedTuple

from ctxmeter.compressors.shrinking import Shrunk

SHORTEST_RUN = 4
MATCH = re.compile(r"((?:[A-Za-z]:\\)?[^\s:\"]{1,400}):([1-9]\d{0,8}):")
CONTEXT_NUMBER = re.compile(r"-([1-9]\d{0,8})-")
DIAGNOSTIC = re.compile(r"\d+:| (?:error|warning|note|fatal|assert|\w*(?:Error|Warning|Exception))\b")
"""Compilers write the same prefix, and their messages stay whole."""
MESSAGE = re.compile(r": \S")  # as linters and linkers write; code has no indent of one space
LOOKS_LIKE_PATH = re.compile(r"[/\\]|\.[A-Za-z]|^[A-Z][a-z]+file$")
CONTEXT_LINE = re.compile(r"^(?:\S{1,400}\.\w+-)?[1-9]\d{0,5}-(?!\d)", re.MULTILINE)
FOLDER = re.compile(r"/\S+")
HEADING, BASE, END = "# ", "## in ", "## end"


class Hit(NamedTuple):
    path: str
    number: str
    text: str
    """With its leading colon, or hyphen for a line of context. A separator between groups has no number."""


def regroup(text: str) -> Shrunk | None:
    lines = text.split("\n")
    hits, lead = _hits(lines)
    if not any(hits) or any(line.startswith((BASE, END)) for line in lines):
        return None
    out: list[str] = []
    regrouped = False
    for is_hit, group in groupby(zip(lines, hits, strict=True), key=lambda pair: pair[1] is not None):
        run = list(group)
        found = [hit for _, hit in run if hit]
        if is_hit and len(found) >= SHORTEST_RUN and not all(MESSAGE.match(hit.text) for hit in found):
            out += [*_by_file(found, lead), END]
            regrouped = True
        else:
            out += [line for line, _ in run]
    if out[-1] == END:
        out.pop()
    return Shrunk("\n".join(out), "grouped by file") if regrouped else None


def has_context(text: str) -> bool:
    """Matches with the lines around them show a stretch of a file, which the agent may quote."""
    return CONTEXT_LINE.search(text, 0, 4_000) is not None


def _hits(lines: list[str]) -> tuple[list[Hit | None], str]:
    """A line of context is known by the path of a match next to it."""
    hits = [_match(line) if ":" in line else None for line in lines]
    if not any(hits):
        return hits, ""
    lead = _context_lead(lines, hits)
    for order in (range(len(lines)), range(len(lines) - 1, -1, -1)):
        path = ""
        for index in order:
            hit = hits[index] = hits[index] or (_context(lines[index], path, lead) if path else None)
            path = hit.path if hit else ""
    return hits, lead


def _context_lead(lines: list[str], hits: list[Hit | None]) -> str:
    """Claude Code makes a path relative only in a line with a colon, so most context keeps a folder in front."""
    path = ""
    for hit, line in zip(hits, lines, strict=True):
        path = hit.path if hit else path
        if path and not hit and (at := line.find(f"/{path}-")) > 0 and FOLDER.fullmatch(line, 0, at):
            return line[: at + 1]
    return ""


def _match(line: str) -> Hit | None:
    match = MATCH.match(line)
    if match is None or DIAGNOSTIC.match(line, match.end()) or not LOOKS_LIKE_PATH.search(match[1]):
        return None
    return Hit(match[1], match[2], line[match.end() - 1 :])


def _context(line: str, path: str, lead: str) -> Hit | None:
    if line == "--":
        return Hit(path, "", line)
    prefix = path if ":" in line else lead + path
    match = CONTEXT_NUMBER.match(line, len(prefix)) if line.startswith(prefix) else None
    return Hit(path, match[1], line[match.end() - 1 :]) if match else None


def _by_file(hits: list[Hit], lead: str) -> list[str]:
    files = [(path, list(group)) for path, group in groupby(hits, key=lambda hit: hit.path)]
    shared = os.path.commonprefix([path for path, _ in files])  # noqa: RUF071
    base = shared[: shared.rfind("/") + 1] if len(files) > 2 else ""
    out = [BASE + (base or ".") + (f" (context in {lead})" if lead else "")]
    for path, group in files:
        out += [HEADING + path[len(base) :], *_entries(group)]
    return out


def _entries(hits: list[Hit]) -> list[str]:
    """Equal matches share an entry, as in `12,40:text`, where their numbers give back the order."""
    numbers = [int(hit.number) for hit in hits if hit.text.startswith(":")]
    if len(numbers) < len(hits) or numbers != sorted(set(numbers)):
        return [hit.number + hit.text for hit in hits]
    by_text: dict[str, list[str]] = {}
    for hit in hits:
        by_text.setdefault(hit.text, []).append(hit.number)
    return [",".join(same) + text for text, same in by_text.items()]
