"""Small scripted conversations: sent through a proxy, or recorded without one."""

import http.client
import itertools
import json
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

from ctxmeter.exchange import Exchange
from tests.standin import Provider, Reply, Use

MODEL = "claude-sonnet-4-5"
PATH = "/v1/messages"
NOON = 1_798_891_200.0
TOOLS = [{"name": "Read", "description": "Reads a file.", "input_schema": {"type": "object"}}]


def asking(*messages, **fields):
    """An Anthropic request. Text stands for a user's message."""
    messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
    return {"model": MODEL, "max_tokens": 100, "messages": messages, **fields}


def send(url, body, path=PATH, headers=None):
    """Returns the connection and its response, unread."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    connection.request("POST", path, data, {"content-type": "application/json"} | (headers or {}))
    return connection, connection.getresponse()


def post(url, body, path=PATH, headers=None):
    connection, response = send(url, body, path, headers)
    with closing(connection):
        return response.status, response.read()


def rows(store_path, sql="SELECT * FROM call ORDER BY started"):
    with closing(sqlite3.connect(store_path)) as db:
        db.row_factory = sqlite3.Row
        return db.execute(sql).fetchall()


def reading(path):
    return Reply(tools=[Use("Read", {"file_path": path})])


class Scene:
    """Agents that send no ids, talking to one stand-in, with every exchange recorded at once."""

    def __init__(self, recorder, start=NOON):
        self.recorder = recorder
        self.provider = Provider()
        self.times = itertools.count(start, 5)

    def ask(self, messages, reply, headers=None, **fields):
        """Returns the reply as the next request would hold it."""
        body, at = json.dumps(asking(*messages, **fields), separators=(",", ":")).encode(), next(self.times)
        answer = self.provider.answer(PATH, body, reply=Reply(reply) if isinstance(reply, str) else reply, at=at)
        exchange = Exchange(f"https://api.anthropic.com{PATH}", at, headers or {}, body, status=answer.status)
        exchange.response_body, exchange.first_byte, exchange.ended = answer.body, at + 0.5, at + 1
        self.call = self.recorder.record(exchange)
        return {"role": "assistant", "content": answer.json.get("content")}

    def read(self, messages, path, content=None, headers=None):
        """One call in which the model reads a file. Returns the history with the result added."""
        said = self.ask(messages, reading(path), headers, tools=TOOLS)
        content = content or f"The lines of {path}\n" * 20
        result = {"type": "tool_result", "tool_use_id": said["content"][-1]["id"], "content": content}
        return [*messages, said, {"role": "user", "content": [result]}]
