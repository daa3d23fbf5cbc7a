"""What pi says about a request. On Anthropic's API and on Chat Completions it names no session."""

import re

from ctxmeter.agents.opening import leading_summary_mark, stated_folder, system_opens_with
from ctxmeter.agents.profile import Headers
from ctxmeter.conversation import Identity, Purpose, Request

NAME = "pi"
SUMMARY_OPENING = "The conversation history before this point was compacted into the following summary:"
SUMMARISER_OPENING = "You are a context summarization assistant"
BRANCH_OPENING = "The following is a summary of a branch that this conversation came back from:"

_FOLDER = re.compile(r"^(?:Current working directory: |<cwd>\s*)([^<\n]+)", re.MULTILINE)


def identify(headers: Headers, request: Request) -> Identity:
    if system_opens_with(request, SUMMARISER_OPENING):
        return Identity(purpose=Purpose.COMPACTION)
    return Identity(
        session=headers.get("session-id") or headers.get("session_id") or "",
        project=stated_folder(request, _FOLDER),
        compaction=leading_summary_mark(request.window.messages, (SUMMARY_OPENING,)),
    )
