"""Transcripts as they are really saved, and as they break."""

import copy
import json
import random

import pytest

from ctxmeter.agents import read_transcript
from ctxmeter.agents.transcript import Transcript
from ctxmeter.errors import CtxmeterError
from ctxmeter.pipeline.recorder import Recorder
from ctxmeter.store.database import Store
from tests.agents.scripted import Claude, Codex, Gemini, Pi, shown, two_turns

every_format = pytest.mark.parametrize("kind", [Claude, Codex, Pi, Gemini])
SPELLINGS = {
    "byte-order mark": lambda lines: "\ufeff" + "\n".join(map(json.dumps, lines)) + "\n",
    "windows line ends": lambda lines: "\r\n".join(map(json.dumps, lines)) + "\r\n",
    "blank lines": lambda lines: "\n \n" + "\n\n".join(map(json.dumps, lines)),
    "spaces": lambda lines: "".join(f" {json.dumps(line, separators=(' , ', ' : '))}\t\n" for line in lines),
    "sorted keys": lambda lines: "".join(json.dumps(line, sort_keys=True) + "\n" for line in lines),
    "indented": lambda lines: "".join(json.dumps(line, indent=2) + "\n" for line in lines),
}


def read(path, text):
    path.write_bytes(text.encode())
    transcript = Transcript(path)
    return list(read_transcript(transcript)), transcript.damage


@every_format
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling_changes_nothing(tmp_path, kind, spelling):
    log = two_turns(kind)
    clean = log.calls(tmp_path)
    assert len(clean) == 2
    assert read(tmp_path / "other.jsonl", SPELLINGS[spelling](log.lines)) == (clean, [])


@every_format
def test_a_damaged_line_is_reported_and_so_is_a_half_written_last_one(tmp_path, kind):
    log = two_turns(kind)
    lines = [json.dumps(line) for line in log.lines]
    lines.insert(2, lines[1][:25])
    calls, damage = read(tmp_path / "other.jsonl", "\n".join([*lines, '{"type": "us']))
    assert calls == log.calls(tmp_path)
    assert [each.line for each in damage] == [3, len(lines) + 1]
    assert "cut short" in damage[1].reason


def test_one_bad_message_in_a_gemini_document_costs_no_other(tmp_path):
    head, *messages = two_turns(Gemini).lines
    document = head | {"messages": [messages[0], {"id": "bad", "type": "user"}, *messages[1:]]}
    calls, damage = read(tmp_path / "session.json", json.dumps(document, indent=2))
    assert (len(calls), len(damage)) == (2, 1)


@pytest.mark.parametrize(
    ("kind", "odd"),
    [
        (Claude, lambda line: line.update(forkedFrom=None)),
        (Codex, lambda line: line.update(ordinal=None)),
        (Pi, lambda line: line.get("message", {}).update(content=None)),
    ],
)
def test_null_in_an_optional_field_costs_no_call(tmp_path, kind, odd):
    log = two_turns(kind)
    for line in log.lines:
        odd(line)
    assert len(log.calls(tmp_path)) == 2


def test_half_of_an_emoji_does_not_cost_the_line(tmp_path):
    log = Claude()
    log.user("Cut \ud83d")
    log.reply(1, "Done")
    [call], damage = read(tmp_path / "cut.jsonl", SPELLINGS["sorted keys"](log.lines))
    assert (shown(call), damage) == ([["Cut \ufffd"]], [])


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", '{"type": "order", "id": 5}\n', "[" * 100_000, "\0\1\2"])
def test_a_file_of_another_kind_is_named(tmp_path, text):
    with pytest.raises(CtxmeterError, match=r"other\.jsonl is not a transcript of Claude Code"):
        read(tmp_path / "other.jsonl", text)


def holders(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from holders(item)


@every_format
def test_no_wrong_value_gets_past_the_reader(tmp_path, kind):
    chance, lines = random.Random(3), two_turns(kind).lines
    with Store() as store:
        for _ in range(150):
            broken = copy.deepcopy(lines)
            holder, key = chance.choice(list(holders(broken)))
            holder[key] = chance.choice([None, -1, 10**30, 1.5, True, "", "x", [], [1], {}, {"type": []}])
            calls, _ = read(tmp_path / "broken.jsonl", SPELLINGS["sorted keys"](broken))
            assert 1 <= len(calls) <= 2
            store.db.execute("DELETE FROM call")
            assert Recorder(store).add(calls) == len(calls)
