"""Passing tests fold to a count. Every other line of a test run stays."""

import re

from ctxmeter.compressors.shrinking import Shrunk

FEWEST = 10  # in a short run, the agent is checking that particular tests ran
HINTS = ("PASS", "Passed", " OK ", " ok", "ok ", "✓", "✔", "√")
PASSED = re.compile(
    r"""^(?:
        [^\s:]++::.*\ PASSED(?:\ +\[\ *\d+%\])?                    # pytest -v
      | (?:\[gw\d+\]\ (?:\[\ *\d+%\]\ )?)?PASSED\ [^\s:]++::.*     # pytest -rA, xdist
      | \ *---\ PASS:\ .*                                          # go
      | (?:test\ \S.*|\w+\ \([\w.]+\)(?:\n(?!\w+\ \().*(?=\ \.\.\.\ ok$))?)\ \.\.\.\ ok   # cargo, unittest
      | \ *(?:✓|✔|√)\ .*                                           # jest, vitest, mocha, node
      | \ *PASS\ +(?:\[\ *[\d.]+s\]\ .*|\S+\.[jt]sx?(?:\ \(.*\))?) # nextest, jest
      | \ *\d+/\d+\ Test\ +\#\d+:\ \S+\ \.*\ +Passed\ .*           # ctest
      | \[\ {7}OK\ \]\ .*                                          # googletest
      | \ *ok\ \d+(?:\ [^\#\n]*)?                                  # TAP, with its block of timings
        (?:\n\ +---(?:\n\ +(?:duration_ms|type):\ .*)+\n\ +\.\.\.)?
    )$\n?""",
    re.VERBOSE | re.MULTILINE,
)
STARTED = re.compile(
    r"=== (?:RUN|PAUSE|CONT|NAME) | *# Subtest: | +Start +\d+: |\[ RUN {6}\] |[^\s:]++::\S++ ?$|\S+ \.+ +\[ *\d+%\]$"
)


def fold_passing(text: str) -> Shrunk | None:
    if not any(hint in text for hint in HINTS):
        return None
    marked, count = PASSED.subn("\0\n", text)
    if count < FEWEST or "\0" in text:
        return None
    lines = marked.split("\n")
    quiet = [line == "\0" or STARTED.match(line) is not None for line in lines]
    # The line that starts a test says whose output follows it, or which test hung.
    kept = [
        line
        for line, is_quiet, next_is_quiet in zip(lines, quiet, [*quiet[1:], False], strict=True)
        if line != "\0" and not (is_quiet and next_is_quiet)
    ]
    return Shrunk("\n".join(kept).rstrip("\n"), f"{count} passing tests not shown", lossy=True)
