"""Saved traffic, as browsers and people save it."""

import json

import pytest

from ctxmeter.errors import CtxmeterError
from ctxmeter.wire import Reader
from ctxmeter_addon import files
from tests.proxy import ROOT, ctxmeter
from tests.standin import Provider, Reply
from tests.traffic import NOON, PATH, asking, rows

SAMPLE = ROOT / "samples" / "flows" / "retrieval.flows"


def entry(url, method="POST", text="", **request):
    headers = [{"name": "content-type", "value": "text/event-stream"}, {"name": "content-encoding", "value": "br"}]
    return {
        "startedDateTime": "2027-01-02T12:00:00.000Z",
        "time": 2000,
        "timings": {"blocked": 100, "dns": -1, "connect": -1, "send": 0, "wait": 400, "receive": 1500},
        "request": {"method": method, "url": url, "httpVersion": "h3", "headers": [], **request},
        "response": {"status": 200, "httpVersion": "h3", "headers": headers, "content": {"text": text}},
    }


def answered(words):
    body = json.dumps(asking(words, stream=True), ensure_ascii=False)
    stream = Provider().answer(PATH, body.encode(), reply=Reply("WORDS")).body.decode().replace("WORDS", words)
    return entry(f"https://api.anthropic.com{PATH}", text=stream, postData={"text": body})


def saved(folder, *entries, encoding="utf-8"):
    file = folder / "saved.har"
    file.write_text("\r\n" + json.dumps({"log": {"entries": entries}}, ensure_ascii=False), encoding)
    return file


def calls_in(file):
    return [Reader().call(exchange) for exchange in files.read_flows(file)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_browsers_har_gives_its_calls_whatever_else_it_holds(encoding, home):
    others = entry("data:image/png;base64,AAAA", "GET"), entry("https://site.test/form", postData={"params": []})
    calls = calls_in(saved(home, *others, answered("café"), answered("你好"), encoding=encoding))
    assert [call.reply.messages[0].blocks[0].text for call in calls] == ["café", "你好"]
    assert [call.request.window.messages.last.blocks[0].text for call in calls] == ["café", "你好"]
    assert [(call.first_byte_seconds, call.seconds) for call in calls] == [(0.5, 2)] * 2


def test_a_websocket_in_a_har_gives_its_calls(home):
    done = {"id": "resp_1", "status": "completed", "usage": {"input_tokens": 12, "output_tokens": 3}}
    messages = [
        ("send", {"type": "response.create", "model": "gpt-6.2-sol", "input": "Hello"}),
        ("receive", {"type": "response.completed", "response": done}),
    ]
    frames = [{"type": kind, "time": NOON, "opcode": 1, "data": json.dumps(data)} for kind, data in messages]
    [call] = calls_in(saved(home, entry("wss://api.openai.com/v1/responses", "GET") | {"_webSocketMessages": frames}))
    assert (call.provider, call.reply.outcome, call.context_tokens) == ("openai", "ok", 12)


def test_a_damaged_entry_is_named_and_costs_no_other(home):
    exchanges = files.read_flows(saved(home, answered("One") | {"time": None}, answered("Two")))
    assert b"Two" in next(exchanges).request_body
    with pytest.raises(CtxmeterError, match="entry 1 is incomplete"):
        next(exchanges)


def test_a_call_that_was_saved_without_a_body_is_reported_and_not_stored_as_free(home, store_path):
    no_reply, no_request = answered("One"), answered("Two")
    del no_reply["response"]["content"]["text"], no_request["request"]["postData"]
    done = ctxmeter("import", saved(home, no_reply, no_request, answered("Three")), check=False)
    assert (done.stdout + done.stderr).count("A body is missing") == 2
    assert len(rows(store_path)) == 1


def test_a_file_too_large_for_memory_gives_the_same_exchanges(monkeypatch):
    whole = list(files.read_flows(SAMPLE))
    monkeypatch.setattr(files, "MEMORY_BYTES", 1000)
    assert list(files.read_flows(SAMPLE)) == whole != []


@pytest.mark.parametrize(
    "content", [b"Notes", b"[]", b"0:}", b"15:7:version;2:21#}", SAMPLE.read_bytes()[:-9]], ids=len
)
def test_other_and_cut_files_get_a_message(content, home):
    file = home / "saved.flows"
    file.write_bytes(content)
    with pytest.raises(CtxmeterError, match="is damaged"):
        list(files.read_flows(file))
