"""HAR files as browsers save them.

mitmproxy's reader gives up at the first entry that it dislikes, such as a `data:` image, and drops WebSocket messages.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from mitmproxy import exceptions, http
from mitmproxy.io.har import request_to_flow
from mitmproxy.websocket import WebSocketData, WebSocketMessage
from wsproto.frame_protocol import Opcode

from ctxmeter import wire
from ctxmeter_addon import flows

BEFORE_THE_REPLY = ("blocked", "dns", "connect", "send", "wait")


def read(data: bytes) -> Iterator[http.HTTPFlow]:
    """The entries that may be calls. Those that are damaged raise after all the others."""
    try:
        entries = list(json.loads(data)["log"]["entries"])
    except ValueError as error:
        raise exceptions.FlowReadException(f"it is not JSON ({error}).") from error
    except (KeyError, TypeError) as error:
        raise exceptions.FlowReadException("it has no log of entries.") from error
    damaged = []
    for number, entry in enumerate(entries, 1):
        try:
            request = entry["request"]
            if wire.is_call(request["method"], request["url"], websocket="_webSocketMessages" in entry):
                yield _flow(entry)
        except (AttributeError, LookupError, TypeError, ValueError, exceptions.OptionsError):
            damaged.append(number)
    if damaged:
        others = f", as are {len(damaged) - 1:,} more" if damaged[1:] else ""
        raise exceptions.FlowReadException(f"entry {damaged[0]} is incomplete{others}.")


def _flow(entry: dict[str, Any]) -> http.HTTPFlow:
    request, response = entry["request"], entry["response"]
    request["url"] = re.sub("^ws", "http", wire.safe_url(request["url"]))
    response["headers"] = _without_encoding(response["headers"])
    flow = request_to_flow(entry)
    assert flow.response
    _keep_utf8(flow.request, request.get("postData", {}))
    _keep_utf8(flow.response, response["content"])
    waits = [max(entry.get("timings", {}).get(phase) or 0, 0) for phase in BEFORE_THE_REPLY]
    if any(waits):
        flow.metadata[flows.FIRST_BYTE] = flow.request.timestamp_start + sum(waits) / 1000
    if messages := entry.get("_webSocketMessages"):
        flow.websocket = WebSocketData()
        flow.websocket.timestamp_end = messages[-1]["time"]
        flow.websocket.messages = [
            WebSocketMessage(Opcode.TEXT, message["type"] == "send", message["data"].encode(), message["time"])
            for message in messages
        ]
    return flow


def _without_encoding(headers: list[dict[str, str]]) -> list[dict[str, str]]:
    """A HAR holds each reply decompressed."""
    return [header for header in headers if header["name"].lower() != "content-encoding"]


def _keep_utf8(message: http.Message, saved: dict[str, Any]) -> None:
    """mitmproxy takes a body without a charset, such as an event stream, for Latin-1. Only in its own files is it."""
    try:
        (message.raw_content or b"").decode()
    except UnicodeError:
        if not saved.get("encoding"):
            message.raw_content = saved["text"].encode(errors="replace")
