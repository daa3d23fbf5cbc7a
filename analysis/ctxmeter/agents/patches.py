"""The `apply_patch` format, in which OpenAI's models edit files."""

import re

from ctxmeter.agents.vocabulary import Action, FileSpan, ToolUse, resolve_path

PATCH_OPENING = "*** Begin Patch"
_FILE_LINE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")


def patch_use(patch: str, folder: str = "") -> ToolUse:
    """Each hunk's anchor is its context and removed lines, which must match the file."""
    files: list[FileSpan] = []
    hunks: list[list[str]] = [[]]
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.startswith(("***", "@@")):
            hunks.append([])
            if named := _FILE_LINE.match(line):
                action = Action.WRITE if named[1] == "Add File" else Action.EDIT
                files.append(FileSpan(resolve_path(named[2].strip(), folder), action))
        elif files and not line.startswith("+"):
            hunks[-1].append(line[1:])
    only_adds = files and all(span.action is Action.WRITE for span in files)
    anchors = ("\n".join(hunk).strip("\n") for hunk in hunks)
    return ToolUse(Action.WRITE if only_adds else Action.EDIT, tuple(files), anchors=tuple(filter(str.strip, anchors)))
