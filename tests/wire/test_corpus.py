"""Recordings of real providers and real agents, checked against a plain reading that shares no code with ours."""

import base64
import json
import re
from datetime import datetime
from urllib.parse import urlsplit

from mitmproxy.io import FlowReader

from ctxmeter import wire
from ctxmeter.conversation import Api, Kind, Outcome, Role
from ctxmeter.edits import Changes
from ctxmeter.exchange import Exchange, Frame
from tests.shared import CORPUS, needs_shared
from tests.wire.helpers import rebuilt, request

pytestmark = needs_shared
NOT_CALLS = re.compile(r"count.?tokens|input_tokens|cachedContents|/models$|/api/claude_code/|\.com/$", re.IGNORECASE)


def har_exchanges(path):
    for entry in json.loads(path.read_bytes())["log"]["entries"]:
        asked, content = entry["request"], entry["response"]["content"]
        text = content.get("text", "")
        exchange = Exchange(
            wire.safe_url(asked["url"]),
            datetime.fromisoformat(entry["startedDateTime"]).timestamp(),
            request_body=asked.get("postData", {}).get("text", "").encode(),
            status=entry["response"]["status"],
            response_body=base64.b64decode(text) if content.get("encoding") == "base64" else text.encode(),
        )
        yield asked["method"], exchange


def flow_exchanges(path):
    with path.open("rb") as file:
        flows = list(FlowReader(file).stream())
    for flow in flows:
        url, asked, answer = wire.safe_url(flow.request.pretty_url), flow.request, flow.response
        if flow.websocket:
            socket = wire.Socket(url, {})
            frames = [Frame(each.from_client, each.content, each.timestamp) for each in flow.websocket.messages]
            exchanges = [exchange for frame in frames for exchange in socket.feed(frame)] + socket.close(frames[-1].at)
            assert len(exchanges) == sum(frame.from_client for frame in frames)
            yield from (("POST", exchange) for exchange in exchanges)
        elif answer.status_code != 426:
            yield (
                asked.method,
                Exchange(url, asked.timestamp_start, {}, asked.content, None, answer.status_code, {}, answer.content),
            )


def recordings(pattern):
    for path in sorted(CORPUS.glob(pattern)):
        reader, found = wire.Reader(), []
        for method, exchange in (har_exchanges if path.suffix == ".har" else flow_exchanges)(path):
            is_call = wire.is_call(method, urlsplit(exchange.url).path)
            assert is_call != bool(NOT_CALLS.search(exchange.url)), exchange.url
            if is_call:
                found.append((exchange, reader.call(exchange)))
        yield path.stem, found


def plain_usage(body):
    """Every usage object in the bytes, each laid over the one before."""
    text, usage = body.decode(errors="replace"), {}
    for found in re.finditer(r'"(?:usage|usageMetadata)": ?(?=\{)', text):
        latest, _ = json.JSONDecoder().raw_decode(text, found.end())
        usage |= {key: value for key, value in latest.items() if value is not None}
    return usage


def plain_counts(api, usage):
    """All input, cache reads, cache writes and output."""

    def total(*keys, of=usage):
        return sum(of.get(key) or 0 for key in keys)

    if api is Api.GEMINI:
        output = total("candidatesTokenCount", "thoughtsTokenCount")
        return usage["totalTokenCount"] - output, total("cachedContentTokenCount"), 0, output
    if api is Api.CONVERSE:
        output = usage["outputTokens"]
        return usage["totalTokens"] - output, total("cacheReadInputTokens"), total("cacheWriteInputTokens"), output
    if api is Api.ANTHROPIC:
        passes = usage.get("iterations") or [usage]
        keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, read, written, output = (sum(total(key, of=each) for each in passes) for key in keys)
        return fresh + read + written, read, written, output
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    cached = total("cached_tokens", of=details), total("cache_write_tokens", of=details)
    return total("prompt_tokens", "input_tokens"), *cached, total("completion_tokens", "output_tokens")


def test_every_call_has_the_providers_counts_and_rebuilds():
    keys = []
    for name, found in [*recordings("providers/*/*.har"), *recordings("flows/*.flows")]:
        for exchange, call in found:
            usage = plain_usage(exchange.response_body)
            if call is None:
                assert "background" in name and not usage, name
                continue
            keys.append(call.key)
            billed = call.reply.billed
            counts = billed.input, billed.cache_read, billed.cache_write, billed.output
            assert counts == (plain_counts(call.request.api, usage) if usage else (0, 0, 0, 0)), name
            assert (call.reply.outcome is Outcome.OK) == (exchange.status == 200 and "stream_error" not in name), name
            assert call.model, name
            if exchange.request_body:
                sent = re.sub(rb'("authorization": )"[^"]+"', rb'\1"[redacted]"', exchange.request_body)
                assert json.loads(rebuilt(call.request.body)) == json.loads(sent), name
    assert len(set(keys)) == len(keys) > 380


def test_real_agents_resend_a_reply_as_we_read_it():
    for name, found in recordings("flows/*.flows"):
        replies = {message.id for _, call in found for message in call.reply.messages}
        thoughts = {block.id for _, call in found for message in call.reply.messages for block in message.blocks}
        for _, call in found:
            for message in call.request.window.messages:
                if message.role is Role.ASSISTANT and message.id not in replies:
                    changed = [block for block in message.blocks if block.id not in thoughts]
                    assert all(agent_changed(name, block) for block in changed), (name, changed)


def agent_changed(name, block):
    """Claude Code adds defaults to arguments. Gemini CLI invents ids for calls, and words for the model."""
    if name == "gemini":
        return block.kind is Kind.TOOL_CALL or block.text.startswith("Got it.")
    return name.startswith("claude") and '"replace_all":false' in block.text


def test_continuations_rebuild_to_histories_whose_results_all_have_their_calls():
    rebuilt_windows = 0
    for name, found in recordings("flows/*.flows"):
        by_id = {}
        for _, call in sorted(found, key=lambda pair: pair[0].started):
            if previous := by_id.get(call.request.continues):
                call.request = wire.continued(call.request, previous.request, previous.reply)
                assert call.request.window.tools and call.request.window.system, name
                rebuilt_windows += 1
            by_id[call.reply.id or None] = call
            blocks = [block for *_, block in call.request.window.blocks()]
            calls, results = (
                {b.call_id for b in blocks if b.kind is kind} for kind in (Kind.TOOL_CALL, Kind.TOOL_RESULT)
            )
            assert call.request.window.complete and results <= calls, name
    assert rebuilt_windows > 20


def test_every_recorded_tool_result_can_be_replaced_and_nothing_else_changes():
    replaced = 0
    for name, found in [*recordings("providers/*/*.har"), *recordings("flows/*.flows")]:
        for exchange, call in found:
            if call is None or not exchange.request_body:
                continue
            blocks = {at: block for at, _, block in call.request.window.blocks()}
            texts = {at: "gone" for at, block in blocks.items() if block.kind is Kind.TOOL_RESULT}
            assert wire.apply(call.request, Changes(breakpoints=call.request.breakpoints)).body == exchange.request_body
            forwarded = request(exchange.url, wire.apply(call.request, Changes(texts)).body)
            expected = {at: (texts.get(at, block.text), block.opaque) for at, block in blocks.items()}
            assert {at: (block.text, block.opaque) for at, _, block in forwarded.window.blocks()} == expected, name
            assert (forwarded.breakpoints, forwarded.settings) == (call.request.breakpoints, call.request.settings), (
                name
            )
            replaced += len(texts)
    assert replaced > 500
