"""What opencode says about a request. A subagent has a session id of its own, which we take as its thread."""

import re

from ctxmeter.agents.opening import stated_folder, summary_mark, system_opens_with
from ctxmeter.agents.profile import Headers
from ctxmeter.conversation import History, Identity, Kind, Purpose, Request, Role

NAME = "opencode"
SUMMARY_QUESTION = "What did we do so far?"

_FOLDER = re.compile(r"^ *Working directory: (.+)", re.MULTILINE)
_SUMMARISER_OPENINGS = (
    "You are a context summarization agent",
    "You are a helpful AI assistant tasked with summarizing",
)


def identify(headers: Headers, request: Request) -> Identity:
    own = headers.get("x-opencode-session-id") or headers.get("x-session-id") or headers.get("x-session-affinity", "")
    parent = headers.get("x-opencode-parent-session-id") or headers.get("x-parent-session-id", "")
    return Identity(
        session=parent or own,
        thread=own if parent else "",
        subagent=bool(parent),
        purpose=_purpose(request),
        project=stated_folder(request, _FOLDER),
        compaction=compaction_mark(request.window.messages),
    )


def _purpose(request: Request) -> Purpose:
    if system_opens_with(request, "You are a title generator"):
        return Purpose.TITLE
    return Purpose.COMPACTION if system_opens_with(request, *_SUMMARISER_OPENINGS) else Purpose.TURN


def compaction_mark(history: History) -> str:
    """The summary is the model's answer to a set question that opens the history."""
    opening = [message for message in history.prefix(6) if message.role is not Role.SYSTEM]
    if len(opening) < 2 or [block.text for block in opening[0].blocks] != [SUMMARY_QUESTION]:
        return ""
    answer = (block for message in opening[1:] if message.role is Role.ASSISTANT for block in message.blocks)
    return next((summary_mark(block) for block in answer if block.kind is Kind.TEXT), "")
