"""What Claude Code says about a request."""

import re

from ctxmeter.agents.opening import (
    closing_texts,
    leading_summary_mark,
    stated_folder,
    system_opens_with,
    texts,
    tool_names,
)
from ctxmeter.agents.profile import Headers
from ctxmeter.conversation import Identity, Purpose, Request

NAME = "claude-code"
SUMMARY_OPENINGS = ("This session is being continued from a previous",)

# Every call is searched, which is several times as quick for a pattern that opens with plain text.
_FOLDER = re.compile(r"(?m)directory: (?:(?<=^ - Primary working directory: )|(?<=^Working directory: ))(.+)")
_SESSION_IN_USER_ID = re.compile(r'(?:"session_id": ?"|_session_)([\w-]+)')
_ASKS_FOR_SUMMARY = re.compile(
    r"\s*(?:CRITICAL: Respond with TEXT ONLY.{0,1500}?)?Your task is to create a detailed summary", re.S
)
PROMPT_OPENINGS = ("You are Claude Code, Anthropic's official CLI", "You are a Claude agent, built on")
_SUBAGENT_NOTE = "- Agent threads always have their cwd"  # for versions that send no id
_TITLE_OPENINGS = ("You are naming a coding session", "Analyze if this message indicates", "Generate a concise")


def identify(headers: Headers, request: Request) -> Identity:
    thread = headers.get("x-claude-code-agent-id", "")
    project = stated_folder(request, _FOLDER)
    return Identity(
        session=headers.get("x-claude-code-session-id") or _session_in_metadata(request),
        thread=thread,
        parent_thread=headers.get("x-claude-code-parent-agent-id", ""),
        subagent=bool(thread) or any(_SUBAGENT_NOTE in text for text in texts(request.window.system)),
        purpose=_purpose(headers.get("x-claude-code-request-class", ""), request, project),
        project=project,
        compaction=leading_summary_mark(request.window.messages, SUMMARY_OPENINGS),
    )


def _session_in_metadata(request: Request) -> str:
    metadata = request.settings.get("metadata")
    found = _SESSION_IN_USER_ID.search(str(metadata.get("user_id"))) if isinstance(metadata, dict) else None
    return found[1] if found else ""


def _purpose(request_class: str, request: Request, project: str) -> Purpose:
    """Through a gateway there is no class, and the request itself has to tell."""
    if request_class in ("main", "subagent"):
        return Purpose.TURN
    closing = closing_texts(request)
    if request_class == "compaction" or any(map(_ASKS_FOR_SUMMARY.match, closing)):
        return Purpose.COMPACTION
    if not request.window.tools and system_opens_with(request, *_TITLE_OPENINGS):
        return Purpose.TITLE
    # A turn always describes the working folder, even when the person has switched every tool off.
    is_errand = not project and tool_names(request) <= {"web_search"} and system_opens_with(request, *PROMPT_OPENINGS)
    is_suggestion = any(text.startswith("[SUGGESTION MODE") for text in closing)
    return Purpose.SIDE if request_class == "auxiliary" or is_errand or is_suggestion else Purpose.TURN
