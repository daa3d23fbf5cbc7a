"""What the call that produced a result says about how the result may be treated."""

import re
from typing import NamedTuple

from ctxmeter.agents import Action, tool_use
from ctxmeter.conversation import Block

LABEL_CHARS = 48
PROTECTED = frozenset({Action.SUBAGENT, Action.PLAN, Action.ASK})
RECALL_TOOL = re.compile(r"ctxmeter[\W_]*recall$")
RECALL_USE = re.compile(r"\.recall\b|\.originals[/\\]+\d|ctxmeter\w*[\W_]+recall\b")
"""Any mention of a route counts, since an agent may put one in a variable, a loop or a pipe."""
OUTPUT_FILE = re.compile(r"\.(?:log|out|output|jsonl|ndjson)$|/tool-results/")
SHOWS_FILE = re.compile(r"\bgit\b[^\n|;&]{0,200}\b(?:show|cat-file)\b[^\n|;&]{0,200}:([\w./][^\s|;&]*)")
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
    recalls = bool(RECALL_TOOL.search(call.name)) or (
        ("recall" in call.text or ".originals" in call.text) and bool(RECALL_USE.search(call.text))
    )
    read = {span.path for span in use.reads}
    shows_source = any(not OUTPUT_FILE.search(path) for path in read) or (use.action is Action.READ and not read)
    return Origin(
        label=_label(call.name, use.command, use.files[0].path if use.files else ""),
        command=use.command,
        path=read.pop() if len(read) == 1 and use.action is Action.READ else "",
        protected=recalls or use.action in PROTECTED,
        recalls=recalls,
        verbatim=shows_source or (use.action is Action.EDIT and not use.command) or _shows_file(use.command),
        searches=use.action is Action.SEARCH,
    )


def _shows_file(command: str) -> bool:
    return "git" in command and any(not OUTPUT_FILE.search(path) for path in SHOWS_FILE.findall(command))


def _label(tool: str, command: str, path: str) -> str:
    if command:
        words = " ".join(re.sub(r"^cd \S+ *(?:&&|;)", "", command[: 10 * LABEL_CHARS]).split())
        return f"`{words[:LABEL_CHARS]}{'…' * (len(words) > LABEL_CHARS)}`"
    return " ".join(f"{tool} {'/'.join(path.split('/')[-2:])}".split())[: 2 * LABEL_CHARS]


def looks_like_code(text: str) -> bool:
    """For text whose origin does not tell: one line in six opens a declaration or ends as a statement does."""
    sample = text[:SAMPLE_CHARS]
    return 6 * len(CODE_LINE.findall(sample)) > sample.count("\n") + 1
