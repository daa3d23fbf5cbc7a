"""The progress lines of builds and installs fold to counts. Diagnostics never match, so they all stay."""

import re

from ctxmeter.compressors.shrinking import Shrunk

SHORTEST_RUN = 4
FEWEST = 10
PROGRESS = re.compile(
    r"""(?:
        \[\ *\d+(?:%|/\d+)\]\ (?:Building|Linking|Built\ target|Compiling|Generating|CC|CXX)\b   # cmake, ninja
      | --\ (?:Detecting|Check\ for|Looking\ for|Performing\ Test|Installing:|Up-to-date:)[ ]
        (?!.*(?:[Ff]ailed|not\ found))
      | checking\ .*\.\.\.\ (?!no$)                                                               # configure
      | \ +(?:Compiling|Checking|Downloaded|Downloading|Fresh|Adding)\ \S+\ v\d                  # cargo
      | \ +Running\ `\S*rustc[ ]
      | (?:\[\d+/\d+\]\ )?(?:libtool:\ \w+:\ +|cd\ \S+\ &&\ )?
        (?:[\w./-]*[/-])?(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)\ .*-[co][ ]
      | \ +(?:CC|CXX|LD|AR|CCLD|CXXLD|GEN)\ +\S+$                                                 # quiet make
      | \ *(?:Collecting|Downloading|Using\ cached|Requirement\ already\ satisfied:)\ \S          # pip
      | \ +━+\ [\d.]+/[\d.]+\ [kMG]B
      | \ *(?:copying\ \S+\ ->|creating\ build|adding\ '|byte-compiling)                          # setuptools
      | (?:\[INFO\]\ )?Download(?:ing|ed)\ from\ \S+:                                             # maven
      | >\ Task\ :\S+(?:\ (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE))?$                                  # gradle
      | go:\ downloading\ | npm\ http\ (?:fetch\ GET\ [23]\d\d|cache)[ ]
      | (?:Get|Hit):\d+\ http | Selecting\ previously | Preparing\ to\ unpack\ | (?:Unpacking|Setting\ up)\ \S+\ \(
      | (?:remote:\ )?(?:Counting|Compressing|Receiving|Resolving|Writing)\ (?:objects|deltas):
    )""",
    re.VERBOSE,
)
DIAGNOSTIC = re.compile(r"(?<![\w/.-])(?:error|warning|fatal|failed)\b(?![\w/.-])", re.IGNORECASE)


def fold_progress(text: str) -> Shrunk | None:
    """Each run keeps its first line and its last, which is the step that any diagnostic below belongs to."""
    lines = text.split("\n")
    steps = [index for index, line in enumerate(lines) if PROGRESS.match(line) and not DIAGNOSTIC.search(line)]
    if len(steps) < FEWEST:
        return None
    out: list[str] = []
    done = 0
    for first, last in _runs(steps):
        if last - first + 1 >= SHORTEST_RUN:
            out += [*lines[done : first + 1], f"[… {last - first - 1} more steps]"]
            done = last
    return Shrunk("\n".join(out + lines[done:]), "progress lines folded", lossy=True) if out else None


def _runs(indexes: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for index in indexes:
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return runs
