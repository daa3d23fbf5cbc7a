"""Repetitive logs. An entry is dropped only if entries of its form that hold all its words and paths are shown.

Errors and warnings are held to more: one is dropped only if the same text, its time aside, is already shown.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from ctxmeter.compressors.shrinking import Shrunk

FEWEST_FOLDED = 30
FEWEST_UNTIMED = 100  # fewer lines of one form are more likely results than logging
LONGEST_LINE = 2_000
TIME = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]+|\d\d/[A-Z][a-z]{2}/\d{4}[: ]|[A-Z][a-z]{2} +\d\d? )?"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?"
)
LEVEL = re.compile(r"\[?(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)\b")
TROUBLE = re.compile(
    r"(?<!std)err(?:or|no|\b)|warn|fail|fatal|panic|critical|exception|traceback|assert|denied|refused"
    r"|timed out|timeout|killed|abort|segfault|not found|not ok|cannot|can't|could not|unable|invalid|missing"
    r"|expected|undefined"
    r"|(?:http/[\d.]+\"|status\W{1,3}|code\W{1,3}) ?[45]\d\d\b|\.[a-z]{1,4}[:(]\d+[:,]\d"
)
NO_TROUBLE = re.compile(
    r"(?:err|fail|warn)[a-z_]{0,12}\"?[=:] ?(?:0|null|none|nil|false)(?![\w.])"
    r"|\b0 (?:err|fail|warn)|timeout[a-z_]{0,9}=\d"
)
VARIABLE = re.compile(
    r"(?<![0-9A-Za-z])[0-9a-f]{6,}+(?:-[0-9a-f]{4,}){0,4}(?![0-9A-Za-z])"  # hashes and UUIDs
    r"|(?<![\w/.-])(?=[\w-]*[0-9][A-Za-z])[\w-]{6,}+(?![/.])"  # other ids, unless part of a path
    r"|[0-9]+"
)
FIELD = re.compile(r"(?<!\w)(\w{1,40}=)([\w-]{6,}+)(?![/.])")
MOST_NAMES = 50  # a field with more values than this holds ids
WORD = re.compile(r"[^\W\d]+(?:[./-][^\W\d]+)*")
NUMBERED_MATCH = re.compile(r"(?:\S+[:-])?\d+[:-](?!\d)")


@dataclass(slots=True)
class Template:
    first: int
    longest: int
    count: int = 0
    words: set[str] = field(default_factory=set)


def fold(text: str) -> Shrunk | None:
    if text.count("\n") < FEWEST_FOLDED:
        return None
    entries, timed = _entries(text.split("\n"))
    masked = VARIABLE.sub("0", _without_field_ids("\0".join(entries))).split("\0")
    repeats = Counter(masked)
    if len(masked) != len(entries) or (not timed and max(repeats.values()) < FEWEST_UNTIMED):
        return None
    shown, templates = _choose(entries, masked, None if timed else repeats)
    if not timed:
        shown.update(_around_trouble(entries, shown))
    if len(entries) - len(shown) < FEWEST_FOLDED:
        return None
    counts = {template.first: f" [x{template.count}]" for template in templates if template.count > 1}
    folded = "\n".join(entries[index] + counts.get(index, "") for index in sorted(shown))
    return Shrunk(folded, f"{len(shown)} of {len(entries)} entries; [xN] counts those alike", lossy=True)


def _without_field_ids(text: str) -> str:
    values = Counter(name for name, _ in set(FIELD.findall(text))) if "=" in text else {}
    ids = [name for name, count in values.items() if count > MOST_NAMES]
    return re.sub(rf"(?<!\w)({'|'.join(ids)})[\w-]++(?![/.])", r"\g<1>0", text) if ids else text


def _entries(lines: list[str]) -> tuple[list[str], bool]:
    """In a log with times or levels, a line without one (of a traceback, say) belongs to the entry above."""
    sample = lines[:: max(1, len(lines) // 20)]
    if 3 * sum(map(opens_entry, sample)) < len(sample):
        return lines, False
    starts = [index for index, line in enumerate(lines) if index == 0 or opens_entry(line)]
    return ["\n".join(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)], True


def opens_entry(line: str) -> bool:
    return bool(TIME.search(line, 0, 70) or LEVEL.match(line))


def _choose(entries: list[str], masked: list[str], repeats: Counter[str] | None) -> tuple[set[int], list[Template]]:
    """Shows each template's first entry, its longest (an outlier has more digits), and each that has a new word."""
    shown = {len(entries) - 1}
    templates: dict[str, Template] = {}
    known: dict[str, Template] = {}
    for index, (entry, mask) in enumerate(zip(entries, masked, strict=True)):
        if len(entry) > LONGEST_LINE or (repeats is not None and not _is_repetitive(entry, mask, repeats)):
            shown.add(index)
            continue
        if _is_trouble(entry):
            template = templates.setdefault("!" + TIME.sub("", entry), Template(index, index))
        elif mask in known:
            template = known[mask]
        else:
            words = WORD.findall(mask)
            shape = " ".join([WORD.sub("w", mask), *words[:2]])
            template = known[mask] = templates.setdefault(shape, Template(index, index))
            if not template.words.issuperset(words):
                template.words.update(words)
                shown.add(index)
        template.count += 1
        if len(entry) > len(entries[template.longest]) and mask == masked[template.longest]:
            template.longest = index
    shown.update(index for template in templates.values() for index in (template.first, template.longest))
    return shown, list(templates.values())


def _is_trouble(entry: str) -> bool:
    lower = entry.lower()
    return bool(TROUBLE.search(lower) and TROUBLE.search(NO_TROUBLE.sub("", lower)))


def _is_repetitive(line: str, mask: str, repeats: Counter[str]) -> bool:
    """Without times, only a line of words and numbers that recurs very often is taken for logging."""
    return (
        repeats[mask] >= FEWEST_UNTIMED
        and len(WORD.findall(mask)) >= 2
        and (mask != line or not line[0].isspace())
        and not NUMBERED_MATCH.match(line)
    )


def _around_trouble(lines: list[str], shown: set[int]) -> list[int]:
    """A compiler names the function in the line above an error, and quotes the code below it."""
    troubled = [index for index in shown if _is_trouble(lines[index])]
    return [near for index in troubled for near in range(max(0, index - 1), min(len(lines), index + 3))]
