"""Tells a provider's error that an edit may have caused from one that it cannot have."""

import re

from msgspec import DecodeError, Struct, json

from ctxmeter import wire
from ctxmeter.exchange import Exchange

STATUSES = (400, 422)
UNRELATED = re.compile(
    rb"too long|too large|context[_ ](length|window)|maximum number of tokens|credit balance|quota|usage limit"
    rb"|api[_ ]key|thread_(not_found|unsupported)|previous_response_not_found|model_not_found"
    rb"|content[_ ](policy|filter)",
    re.IGNORECASE,
)


class _Error(Struct):
    type: str | None = None


class _Event(Struct):
    type: str = ""
    status: int = 0
    error: _Error | None = None


def may_blame_edit(exchange: Exchange) -> bool:
    """Providers do not document how they word a refused edit, so every invalid request of unknown cause is suspect."""
    if exchange.status not in STATUSES:
        return False
    try:
        body = wire.decode(exchange.response_body, exchange.response_headers.get("content-encoding", ""))
    except wire.UnreadableError:
        return True
    return not UNRELATED.search(body)


def frame_may_blame_edit(frame: bytes) -> bool:
    """The same for an event on a WebSocket."""
    try:
        event = json.decode(frame, type=_Event)
    except DecodeError:
        return False
    invalid = event.error is not None and event.error.type == "invalid_request_error"
    refused = event.status in STATUSES if event.status else invalid
    return event.type == "error" and refused and not UNRELATED.search(frame)
