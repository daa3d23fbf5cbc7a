"""What the call that produced a result says about how the result may be treated."""

import re
from typing import NamedTuple

from ctxmeter.agents import Action, ToolUse, tool_use
from ctxmeter.conversation import Block

LABEL_CHARS = 48
PROTECTED = frozenset({Action.SUBAGENT, Action.PLAN, Action.ASK})
RECALL_USE = re.compile(r"\.recall\b|\.originals[/\\]+\d|ctxmeter\w*[\W_]+recall\b")
"""Any mention of a route counts, since an agent may put one in a variable, a loop or a pipe."""
OUTPUT_FILE = re.compile(r"\.(?:log|out|output|jsonl|ndjson)$")
READER = re.compile(r"(?:^|[\W_])(?:read|view|open|get)_?(?:text_|multiple_)?files?", re.IGNORECASE)
UNNAMED_READ = re.compile(r'\b(?:cat|nl|head|sed)\b[^\n|;&]{0,60} "?\$\w|(?:xargs|-exec) cat\b')
GIT_FILE = re.compile(r"\bgit\b[^\n|;&]{0,200}\b(?:show|cat-file)\b[^\n|;&]{0,200}:([\w./][^\s|;&]*)")
CODE_LINE = re.compile(r"^(?:[ \t]*(?:def|class|func|fn|import|package|return|const|#include) |.*[{;]$)", re.MULTILINE)
SAMPLE_CHARS = 4_000


class Origin(NamedTuple):
    label: str = "an earlier result"
    """Names the call in a pointer."""
    command: str = ""
    path: str = ""
    """The file, if the result is a read of just one."""
    protected: bool = False
    """Never changed: a subagent's report, a plan, the person's answer or a recalled original."""
    recalls: bool = False
    verbatim: bool = False
    """It shows a file's text, which the agent may quote in an edit."""
    searches: bool = False


def origin_of(call: Block | None) -> Origin:
    if call is None:
        return Origin()
    use = tool_use(call)
    recalls = call.name.endswith("recall") or (
        ("recall" in call.text or ".originals" in call.text) and bool(RECALL_USE.search(call.text))
    )
    read = {span.path for span in use.reads}
    return Origin(
        label=_label(call.name, use.command, use.files[0].path if use.files else ""),
        command=use.command,
        path=read.pop() if len(read) == 1 and use.action is Action.READ else "",
        protected=recalls or use.action in PROTECTED,
        recalls=recalls,
        verbatim=_shows_file(call, use),
        searches=use.action is Action.SEARCH,
    )


def _shows_file(call: Block, use: ToolUse) -> bool:
    """A log that the shell prints is output like any other. An edit may echo the lines around it."""
    if not use.command:
        return use.action in (Action.READ, Action.EDIT) or READER.search(call.name) is not None
    paths = [span.path for span in use.reads] + GIT_FILE.findall(use.command)
    return not all(map(OUTPUT_FILE.search, paths)) or UNNAMED_READ.search(use.command) is not None


def _label(tool: str, command: str, path: str) -> str:
    if command:
        words = " ".join(re.sub(r"^cd \S+ *(?:&&|;)", "", command[: 10 * LABEL_CHARS]).split())
        return f"`{words[:LABEL_CHARS]}{'…' * (len(words) > LABEL_CHARS)}`"
    return " ".join(f"{tool} {'/'.join(path.split('/')[-2:])}".split())[: 2 * LABEL_CHARS]


def looks_like_code(text: str) -> bool:
    """For text whose origin does not tell: one line in six opens a declaration or ends as a statement does."""
    sample = text[:SAMPLE_CHARS]
    return 6 * len(CODE_LINE.findall(sample)) > sample.count("\n") + 1
