"""Growing conversations of real source text, in each API's shape, and a client that times them."""

import json
import random
import socket
import sysconfig
import time
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

RESULT_CHARS = 2500
SYSTEM = "You are a scripted coding agent. " * 40
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOL = {"name": "read", "description": "Reads a file."}


@cache
def source_text():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(errors="replace") for file in files)


def anthropic(call_id, arguments, result):
    use = {"type": "tool_use", "id": call_id, "name": "read", "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


def chat(call_id, arguments, result):
    use = {"id": call_id, "type": "function", "function": {"name": "read", "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [use]}, {"role": "tool", "tool_call_id": call_id, "content": result}]


def responses(call_id, arguments, result):
    use = {"type": "function_call", "call_id": call_id, "name": "read", "arguments": json.dumps(arguments)}
    return [use, {"type": "function_call_output", "call_id": call_id, "output": result}]


def gemini(call_id, arguments, result):
    use = {"functionCall": {"id": call_id, "name": "read", "args": arguments}}
    answer = {"functionResponse": {"id": call_id, "name": "read", "response": {"output": result}}}
    return [{"role": "model", "parts": [use]}, {"role": "user", "parts": [answer]}]


# For each API: its path, the field of its history, one step of that history, and the other fields.
APIS = {
    "anthropic": (
        "/v1/messages",
        "messages",
        anthropic,
        {"model": "claude-opus-5", "max_tokens": 100, "stream": True, "system": SYSTEM}
        | {"tools": [TOOL | {"input_schema": SCHEMA}], "cache_control": {"type": "ephemeral"}},
    ),
    "chat": (
        "/v1/chat/completions",
        "messages",
        chat,
        {"model": "gpt-5.5", "stream": True, "stream_options": {"include_usage": True}}
        | {"tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]},
    ),
    "responses": (
        "/v1/responses",
        "input",
        responses,
        {"model": "gpt-5.5", "stream": True, "instructions": SYSTEM}
        | {"tools": [TOOL | {"type": "function", "parameters": SCHEMA}]},
    ),
    "gemini": (
        "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        "contents",
        gemini,
        {"systemInstruction": {"parts": [{"text": SYSTEM}]}}
        | {"tools": [{"functionDeclarations": [TOOL | {"parameters": SCHEMA}]}]},
    ),
}


class Conversation:
    """Starts at about `size` bytes. Each request is the one before plus a tool call and its result."""

    def __init__(self, api, size, seed):
        self.path, field, self._step, fields = APIS[api]
        self._random = random.Random(f"{api} {size} {seed}")
        task = f"Scripted task {self._random.getrandbits(48):x}"
        opening = {"role": "user"} | ({"parts": [{"text": task}]} if api == "gemini" else {"content": task})
        self._body = bytearray(json.dumps(fields | {field: [opening]}, separators=(",", ":")).encode()[:-2])
        while len(self._body) < size - 2 * RESULT_CHARS:
            self._grow()

    def _grow(self):
        start = self._random.randrange(len(source_text()) - RESULT_CHARS)
        call_id = f"call_{self._random.getrandbits(64):x}"
        step = self._step(call_id, {"path": f"src/part_{start}.py"}, source_text()[start : start + RESULT_CHARS])
        self._body += b"," + json.dumps(step, separators=(",", ":"), ensure_ascii=False).encode()[1:-1]

    def next_request(self):
        self._grow()
        return bytes(self._body + b"]}")


class Client:
    """One connection that stays open, as an agent's does."""

    HEADERS = (
        ("content-type", "application/json"),
        ("anthropic-version", "2023-06-01"),
        *((name, "dummy") for name in ("x-api-key", "x-goog-api-key")),
        ("authorization", "Bearer dummy"),
    )

    def __init__(self, url):
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=600)

    def seconds(self, path, body):
        """From the request's first byte to the reply's last."""
        self._connection.sock or self._connect()
        began = time.perf_counter()
        self._connection.request("POST", path, body, dict(self.HEADERS))
        response = self._connection.getresponse()
        reply = response.read()
        took = time.perf_counter() - began
        if response.status != 200:
            raise RuntimeError(f"{response.status}: {reply[:300]}")
        return took

    def _connect(self):
        self._connection.connect()
        self._connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self._connection.close()
