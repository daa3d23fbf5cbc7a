import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxmeter import wire
from ctxmeter.conversation import Api, Kind, Reply, Role
from tests.wire import helpers
from tests.wire.helpers import ANTHROPIC, CHAT, GEMINI, HELLO, MARK, RESPONSES, call, rebuilt, request, shown

VERTEX = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models"


def user(content):
    return {"role": "user", "content": content}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


@pytest.mark.parametrize(
    ("url", "api", "model", "provider"),
    [
        ("http://localhost:4000/gateway/anthropic/v1/messages/", Api.ANTHROPIC, "", ""),
        (f"{VERTEX}/claude-x@2026:streamRawPredict", Api.ANTHROPIC, "claude-x@2026", "google"),
        (f"{helpers.BEDROCK}/invoke", Api.ANTHROPIC, "us.anthropic.claude-x-v1:0", "aws"),
        ("http://[::1]:1/model/arn:aws:bedrock:r:1:inference-profile%2Fus.m/converse", Api.CONVERSE, "us.m", ""),
        ("https://r.openai.azure.com/openai/deployments/mine/chat/completions", Api.CHAT, "mine", "azure"),
        ("https://api.deepseek.com.example.org/chat/completions", Api.CHAT, "", ""),
        ("https://chatgpt.com:443/backend-api/codex/responses/compact", Api.RESPONSES, "", "openai"),
        (GEMINI, Api.GEMINI, "gemini-x", "google"),
    ],
)
def test_a_call_is_known_by_its_path(url, api, model, provider):
    found = call(url, {"anthropic_version": "v", "messages": [], "input": [], "contents": []}, {})
    assert wire.is_call("POST", "/" + url.split("/", 3)[3] + "?beta=true")
    assert (found.request.api, found.request.model, found.provider) == (api, model, provider)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/messages/count_tokens",
        "/v1/messages/batches",
        "/v1/responses/input_tokens",
        "/v1/models",
        "/v1beta/models/g:countTokens",
        "/v1/publishers/anthropic/models/count-tokens:rawPredict",
        "/model/m/count-tokens",
    ],
)
def test_other_paths_are_no_calls(path):
    assert not wire.is_call("POST", path)
    assert call(f"https://host{path}", HELLO, {"input_tokens": 3}) is None


def test_other_shapes_are_no_calls():
    assert request("https://host/v1/threads/t/messages", user("hello")) is None
    assert request(f"{helpers.BEDROCK}/invoke", {"messages": [], "schemaVersion": "v1"}) is None
    assert request(RESPONSES, {"type": "response.steer", "input": "stop"}) is None
    assert request(ANTHROPIC, [HELLO]) is None
    assert call(ANTHROPIC, HELLO, status=307) is None
    assert not wire.is_call("GET", "/v1/messages")


def test_what_the_provider_ignores_changes_no_id():
    def body(header, content, **tool):
        system = [text(f"x-anthropic-billing-header: cch={header}"), text("rules")]
        return {"system": system, "tools": [{"name": "read", **tool}], "messages": [user(content)]}

    marked = request(ANTHROPIC, body(1, [text("hello", citations=None, **MARK)], **MARK))
    assert marked.window == request(ANTHROPIC, body(2, "hello")).window
    assert shown(marked.window.system) == [("instructions", "rules")]
    assert b"cch=1" in rebuilt(marked.body)


def test_breakpoints_are_explicit_marks_and_the_top_level_one():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    system = [text("x-anthropic-billing-header: v"), text("rules", **hour)]
    messages = [user([text("a"), text("b")]), {"role": "system", "content": []}]
    found = request(ANTHROPIC, {"system": system, "messages": messages} | MARK)
    assert found.breakpoints == (((1, 0, 0), 3600), ((2, 0, 1), 300))


def test_a_later_system_message_stays_in_the_history():
    reminder = {"role": "system", "content": "remember"}
    for url, opening in ((ANTHROPIC, []), (CHAT, [{"role": "developer", "content": "rules"}])):
        messages = request(url, {"messages": [*opening, user("hello"), reminder]}).window.messages
        assert [message.role for message in messages] == [Role.USER, Role.SYSTEM]
        assert shown(messages)[1] == ("instructions", "remember")


def test_unknown_blocks_are_other_and_their_data_is_not_text():
    document = {"type": "document", "source": {"type": "base64", "data": "QUJD" * 100}}
    body = {"messages": [user([document, {"type": "hologram", "depth": 3}])]}
    pdf, unknown = request(ANTHROPIC, body).window.messages.last.blocks
    assert (pdf.kind, pdf.name, pdf.opaque_chars, "QUJD" in pdf.text) == (Kind.OTHER, "document", 400, False)
    assert (unknown.kind, unknown.name) == (Kind.OTHER, "hologram")


def test_a_deferred_tool_is_loaded_by_a_search():
    tool = {"type": "function", "name": "find", "defer_loading": True}
    tools = [{"type": "namespace", "name": "mcp__docs__", "tools": [tool]}]
    window = request(RESPONSES, {"tools": tools, "input": [{"type": "tool_search_output", "tools": tools}]}).window
    found = [(block.name, block.deferred) for *_, block in window.blocks()]
    assert found == [("mcp__docs__find", True), ("mcp__docs__find", False)]


def test_codex_says_which_text_the_person_typed():
    kinds = {"content_item_kinds": ["agents_md.instructions", "user.text"]}
    item = user([text("rules"), text("task")]) | {"internal_chat_message_metadata_passthrough": kinds}
    assert [block.injected for block in request(RESPONSES, {"input": [item]}).window.messages.last.blocks] == [
        True,
        False,
    ]


def test_gemini_calls_without_ids_pair_with_their_results():
    calls = {"role": "model", "parts": [{"functionCall": {"name": name, "args": {}}} for name in ("a", "b", "a")]}
    results = {
        "parts": [{"function_response": {"name": name, "response": {"output": "x"}}} for name in ("b", "a", "a")]
    }
    opening = [{"parts": [{"text": "go"}]}]
    history = list(request(GEMINI, {"contents": [*opening, calls, results, calls, results]}).window.messages)
    first, answers, second, _ = ([block.call_id for block in message.blocks] for message in history[1:])
    assert answers == [first[1], first[0], first[2]]
    assert len({*first, *second}) == 6
    reply = call(GEMINI, {"contents": opening}, {"candidates": [{"content": calls}]}).reply
    assert reply.messages == (history[1],)


def test_a_prefix_held_by_the_provider_makes_the_window_incomplete():
    assert not request(GEMINI, {"contents": [], "cachedContent": "cachedContents/1"}).window.complete
    assert not request(RESPONSES, {"input": "more", "previous_response_id": "resp_0"}).window.complete
    assert request(RESPONSES, {"input": "hello", "previous_response_id": None}).window.complete


@pytest.mark.parametrize(
    ("raw", "read"),
    [
        (rb"cut \ud83d", "cut \ufffd"),
        (rb"\ude00\ud83d\ude00", "\ufffd😀"),
        (rb"\\ud83d\ude00", "\\ud83d\ufffd"),
        (b"bad \xff", "bad \ufffd"),
    ],
)
def test_half_a_character_is_read_and_kept(raw, read):
    body = b'{"messages":[{"role":"user","content":"%b"},{"role":"user","content":"b"}],"user":"%b"}' % (raw, raw)
    found = request(ANTHROPIC, body)
    assert shown(found.window.messages) == [("text", read), ("text", "b")]
    assert rebuilt(found.body) == body


def test_a_byte_order_mark_changes_nothing():
    found = request(ANTHROPIC, b"\xef\xbb\xbf\r\n" + json.dumps(HELLO).encode())
    assert found.window == request(ANTHROPIC, HELLO).window
    assert json.loads(rebuilt(found.body)) == HELLO


@pytest.mark.parametrize("body", [b"name=value", b'{"messages":[{"role"', b'{"messages":[],"messages":[{}]}'])
def test_a_body_that_is_not_plain_json_is_unreadable(body):
    with pytest.raises(wire.UnreadableError):
        request(ANTHROPIC, body)


def test_a_thread_continuation_gets_its_whole_window():
    opening = {"system": [text("rules", **MARK)], "tools": [{"name": "read"}], "messages": [user([text("a", **MARK)])]}
    first = call(ANTHROPIC, opening, {"content": [text("b")]})
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    delta = request(ANTHROPIC, {"thread": thread, "messages": [user([text("c", **MARK)])]})
    whole = wire.continued(delta, first.request, first.reply)
    messages = [user("a"), {"role": "assistant", "content": "b"}, user([text("c", **MARK)])]
    resent = request(ANTHROPIC, opening | {"messages": messages})
    assert (delta.continues, whole.window, whole.breakpoints) == ("msg_1", resent.window, resent.breakpoints)


def test_a_response_inherits_developer_messages_but_not_instructions():
    first = request(RESPONSES, {"instructions": "old", "input": [{"role": "developer", "content": "rules"}, user("a")]})
    new = [{"role": "developer", "content": "note"}, user("b")]
    delta = request(RESPONSES, {"instructions": "new", "previous_response_id": "resp_1", "input": new})
    window = wire.continued(delta, first, Reply()).window
    assert [words for _, words in shown(window.system)] == ["new", "rules"]
    assert [words for _, words in shown(window.messages)] == ["a", "note", "b"]


def test_the_output_of_compact_replaces_the_history():
    output = {"object": "response.compaction", "output": [{"type": "compaction", "encrypted_content": "x"}]}
    first = call(f"{RESPONSES}/compact", {"input": "long"}, output)
    whole = wire.continued(request(RESPONSES, {"previous_response_id": "r", "input": "b"}), first.request, first.reply)
    assert (first.reply.stop_reason, shown(whole.window.messages)) == ("compaction", [("summary", ""), ("text", "b")])


def growing(number, length, size=10):
    return json.dumps({"messages": [user(f"{number} {index} " + "x" * size) for index in range(length)]}).encode()


def test_a_resent_history_is_the_same_object():
    reader = wire.Reader()
    short, long = (reader.request(ANTHROPIC, {}, growing(0, length)).window.messages for length in (5, 7))
    assert long.prefix(5) is short


def test_memory_stays_within_the_cache_size():
    reader = wire.Reader(cache_bytes=2**20)
    tracemalloc.start()
    for number in range(600):
        reader.request(ANTHROPIC, {}, growing(number // 6, 1 + number % 6, size=20_000))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * 2**20


def test_threads_can_share_a_reader():
    reader = wire.Reader(cache_bytes=50_000)
    bodies = [growing(number % 7, number % 40) for number in range(300)]
    with ThreadPoolExecutor(8) as pool:
        windows = list(pool.map(lambda body: reader.request(ANTHROPIC, {}, body).window, bodies))
    assert windows == [request(ANTHROPIC, body).window for body in bodies]


def test_importing_it_loads_nothing_heavy():
    code = "import sys, ctxmeter.wire; print({'PIL', 'polars', 'sqlmodel', 'tiktoken'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
