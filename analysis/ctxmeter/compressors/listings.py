"""Lists of paths, regrouped under each folder without loss."""

import re
from itertools import groupby

from ctxmeter.compressors.shrinking import Shrunk

PATHS = re.compile(r"(?:^[\w./@~+!-][\w./@~+!=\[\]()-]{0,500}+$\n?){6,}", re.MULTILINE)
FOLDED = re.compile(r"^\S{0,500}/\{.*\}$", re.MULTILINE)


def regroup(text: str) -> Shrunk | None:
    if "/" not in text or ("/{" in text and FOLDED.search(text)):
        return None
    folded = PATHS.sub(_fold, text)
    return Shrunk(folded, "dir/{a b} lists dir/a and dir/b") if len(folded) < len(text) else None


def _fold(run: re.Match[str]) -> str:
    out: list[str] = []
    for folder, group in groupby(run[0].split("\n"), key=lambda path: path[: path.rstrip("/").rfind("/") + 1]):
        paths = list(group)
        if folder and len(paths) > 1:
            out.append(f"{folder}{{{' '.join(path[len(folder) :] for path in paths)}}}")
        else:
            out += paths
    return "\n".join(out)
