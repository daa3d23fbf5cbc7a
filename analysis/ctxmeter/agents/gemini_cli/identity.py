"""What Gemini CLI says about a request. It names neither its session nor its subagents."""

import re
from itertools import pairwise

from ctxmeter.agents.opening import leading_blocks, stated_folder, summary_mark, system_opens_with, tool_names
from ctxmeter.agents.profile import Headers
from ctxmeter.conversation import History, Identity, Kind, Purpose, Request

NAME = "gemini-cli"
SUMMARY_OPENINGS = ("<state_snapshot>", "<scratchpad>")

FOLDER = re.compile(r"(?:\*\*Workspace Directories:\*\*\s+- |currently working in the directory: )(.+)")
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


def identify(_: Headers, request: Request) -> Identity:
    return Identity(
        subagent="complete_task" in tool_names(request),
        purpose=_purpose(request),
        project=stated_folder(request, FOLDER),
        compaction=compaction_mark(request.window.messages),
    )


def _purpose(request: Request) -> Purpose:
    if request.window.tools:
        return Purpose.TURN
    if system_opens_with(request, "You are a specialized Task Routing AI"):
        return Purpose.ROUTER
    if system_opens_with(request, "You are a specialized system component", "You are the component that summarizes"):
        return Purpose.COMPACTION
    return Purpose.SIDE


def compaction_mark(history: History) -> str:
    """The summary is whatever the model wrote, so it is known by the set answer that follows it."""
    opening = list(history.prefix(4))
    for summary, answer in pairwise(opening):
        if [block.text for block in answer.blocks] == [_ACKNOWLEDGEMENT] and summary.blocks:
            return summary_mark(summary.blocks[-1])
    texts = (block for block in leading_blocks(history) if block.kind is Kind.TEXT)
    return next((summary_mark(block) for block in texts if block.text.startswith(SUMMARY_OPENINGS)), "")
