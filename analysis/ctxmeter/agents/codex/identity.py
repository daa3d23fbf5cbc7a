"""What Codex says about a request."""

import re
from typing import Any

from msgspec import DecodeError, json

from ctxmeter.agents.opening import closing_texts, opens_with, stated_folder, summary_mark
from ctxmeter.agents.profile import Headers
from ctxmeter.conversation import History, Identity, Kind, Purpose, Request, Role

NAME = "codex"
ROLLOUT_FOLDERS = ("sessions", "archived_sessions")
SUMMARY_OPENINGS = ("Another language model started to solve",)
SUMMARY_REQUEST = "You are performing a CONTEXT CHECKPOINT COMPACTION"

_METADATA = "x-codex-turn-metadata"
_FOLDER = re.compile(r"<cwd>([^<\n]+)</cwd>")
_PURPOSES = {"turn": Purpose.TURN, "prewarm": Purpose.PREWARM, "compaction": Purpose.COMPACTION}


def identify(headers: Headers, request: Request) -> Identity:
    metadata = _turn_metadata(headers, request)

    def stated(field: str, *header_names: str) -> str:
        values = (metadata.get(field), *map(headers.get, header_names))
        return next((value for value in values if isinstance(value, str) and value), "")

    session = stated("session_id", "session-id", "session_id") or str(request.settings.get("prompt_cache_key") or "")
    thread = stated("thread_id", "thread-id") or session
    parent = stated("parent_thread_id", "x-codex-parent-thread-id")
    if parent and session == thread:  # older versions give a subagent a session of its own
        session = parent
    project = stated_folder(request, _FOLDER)
    if stated("thread_source") == "thread_title":  # its session id is new, and is never used again
        return Identity(purpose=Purpose.TITLE, project=project)
    window = stated("window_id", "x-codex-window-id").rpartition(":")[2]
    return Identity(
        session=session,
        thread="" if thread == session else thread,
        parent_thread="" if parent == session else parent,
        subagent=thread != session,
        purpose=_purpose(stated("request_kind"), request),
        project=project,
        compaction=_compaction(window, request.window.messages),
    )


def _turn_metadata(headers: Headers, request: Request) -> dict[str, Any]:
    """The body's copy comes first: on a WebSocket, the headers are those of the first request."""
    client = request.settings.get("client_metadata")
    text = (client.get(_METADATA) if isinstance(client, dict) else None) or headers.get(_METADATA, "{}")
    try:
        return json.decode(str(text), type=dict[str, Any])
    except (DecodeError, RecursionError):
        return {}


def _purpose(kind: str, request: Request) -> Purpose:
    if request.settings.get("endpoint") == "compact":
        return Purpose.COMPACTION
    if kind:
        return _PURPOSES.get(kind, Purpose.SIDE)
    asks = any(opens_with(text, (SUMMARY_REQUEST,)) for text in closing_texts(request))
    return Purpose.COMPACTION if asks else Purpose.TURN


def window_mark(number: int) -> str:
    """Codex numbers each thread's windows from 0, and a compaction starts the next."""
    return f"window {number}" if number else ""


def _compaction(window: str, history: History) -> str:
    if re.fullmatch(r"[0-9]{1,9}", window):
        return window_mark(int(window))
    mark = ""
    for message in history:
        for block in message.blocks:
            if block.kind in (Kind.TOOL_CALL, Kind.THINKING):  # a compaction keeps neither
                return mark
            if block.kind is Kind.SUMMARY or (message.role is Role.USER and opens_with(block.text, SUMMARY_OPENINGS)):
                mark = summary_mark(block)
    return mark
