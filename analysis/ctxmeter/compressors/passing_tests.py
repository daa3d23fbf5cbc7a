"""Passing tests fold to a count, and the runner's banners go. Every other line of a test run stays."""

import re
from collections import Counter

from ctxmeter.compressors.shrinking import Shrunk

FEWEST = 10  # in a short run, the agent is checking that particular tests ran
HINTS = ("PASS", "Passed", " OK ", " ok", "ok ", "✓", "✔", "√", "Failures: 0")
PASSED = re.compile(
    r"""^(?:
        (?P<pytest>     [^\s:]++::[^\s\[]++(?:\[.*\])?(?:\ <-\ \S+)?\ PASSED(?:\ +\[\ *\d+%\])? )
      | (?P<summary>    (?:\[gw\d+\]\ (?:\[\ *\d+%\]\ )?)?PASSED\ [^\s:]++::.* )
      | (?P<go>         \ *+---\ PASS:\ .* )
      | (?P<cargo>      test\ \S.*\ \.\.\.\ ok )
      | (?P<unittest>   \w++\ \([\w.]+\)(?:\n(?!\w+\ \().*(?=\ \.\.\.\ ok$))?\ \.\.\.\ ok )
      | (?P<tick>       \ *+[✓✔√]\ .* )
      | (?P<nextest>    \ *+PASS\ +\[\ *[\d.]+s\]\ .* )
      | (?P<jest>       \ *+PASS\ +\S+\.[jt]sx?(?:\ \(.*\))? )
      | (?P<ctest>      \ *+\d+/\d+\ Test\ +\#\d+:\ \S+\ \.*\ +Passed\ .* )
      | (?P<googletest> \[\ {7}OK\ \]\ .* )
      | (?P<gradle>     [\w.$]++\ >\ .*\ PASSED(?:\n(?=\n))? )
      | (?P<dotnet>     \ ++Passed\ \S.*\ \[[\d<>. ]+m?s\] )
      | (?P<surefire>   \[INFO\]\ Tests\ run:\ \d+,\ Failures:\ 0,\ Errors:\ 0,\ Skipped:\ 0,\ Time\ .* )
      | (?P<tap>        \ *+ok\ \d+(?:\ [^\#\n]*)?(?:\n\ +---(?:\n\ +(?:duration_ms|type):\ .*)+\n\ +\.\.\.)? )
    )$\n?""",
    re.VERBOSE | re.MULTILINE,
)
STARTED = re.compile(
    r"=== (?:RUN|PAUSE|CONT|NAME) | *# Subtest: | +Start +\d+: |\[ RUN {6}\] |[^\s:]++::\S++ ?$|\S+ \.+ +\[ *\d+%\]$"
    r"| *▶ | +1\.\.\d+$|\[INFO\] Running [\w.$]+$|\S+ > .* STARTED$"
)
BANNER = re.compile(
    r"(?:cachedir|plugins): | +Finished \S+ (?:profile )?\["
    r"|note: (?:Some details are omitted, )?run with `RUST_BACKTRACE"
)
OF_A_TEST_RUN = re.compile(r"\d ?ms\)?$|\d (?:passing|passed|tests?)\b|\b(?:pass|tests) \d", re.MULTILINE)
"""Installers and linters tick their steps too."""
FOLDED = "\0"


def fold_passing(text: str) -> Shrunk | None:
    if not any(hint in text for hint in HINTS) or FOLDED in text:
        return None
    counts = Counter(match.lastgroup for match in PASSED.finditer(text))
    if counts["tick"] and not OF_A_TEST_RUN.search(text):
        del counts["tick"]
    # A few lines in another runner's form are what a test printed.
    runners = {runner for runner, count in counts.items() if count >= FEWEST}
    if not runners:
        return None
    lines = PASSED.sub(lambda match: f"{FOLDED}\n" if match.lastgroup in runners else match[0], text).split("\n")
    quiet = [line == FOLDED or STARTED.match(line) is not None for line in lines]
    # The line that starts a test says whose output follows it, or which test hung.
    kept = [
        line
        for line, is_quiet, next_is_quiet in zip(lines, quiet, [*quiet[1:], False], strict=True)
        if line != FOLDED and not (is_quiet and next_is_quiet) and not BANNER.match(line)
    ]
    return Shrunk("\n".join(kept).rstrip("\n"), f"{max(counts.values())} passing tests not shown", lossy=True)
