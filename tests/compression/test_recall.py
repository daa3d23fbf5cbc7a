"""The way back to an original, by each route."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ctxmeter
from ctxmeter.compressors.notes import Route, RouteKind, evicted, original_id
from ctxmeter.compressors.routes import choose_route, is_recall
from ctxmeter.conversation import Block, Kind
from ctxmeter.errors import CtxmeterError
from ctxmeter.store import originals
from tests.compression.outputs import bash, call, log, shown, source
from tests.proxy import ctxmeter as command


def tools(*names):
    return [Block(Kind.TOOL_DEFINITION, "{}", name) for name in names]


def test_a_day_later_the_notes_command_gives_the_exact_text_which_is_not_compressed_again(tmp_path, home):
    store = home / "my data" / "ctxmeter.db"
    text = log().replace("\n", "\r\n") + "\x1b[0m 完了"
    instruction = re.search(r"run `(.*)`", ctxmeter.compress(text, store=store))[1]
    with closing(originals.open_ledger(store)) as ledger:
        ledger.execute("UPDATE originals SET saved = saved - 86400")
    (tmp_path / "typer.py").write_text("raise SystemExit('a module of the project was imported')")
    before = {file: file.stat().st_mtime_ns for file in (store.parent, *store.parent.iterdir())}

    recalled = subprocess.run(instruction, shell=True, env={"PATH": ""}, cwd=tmp_path, capture_output=True, check=True)

    assert recalled.stdout.decode() == text
    assert before == {file: file.stat().st_mtime_ns for file in (store.parent, *store.parent.iterdir())}
    assert shown(text, bash(f"{instruction} | head -n 5000")) == text


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(), min_size=1))
def test_recall_is_exact(store_path, text):
    with closing(originals.open_ledger(store_path)) as ledger:
        originals.save(ledger, [text])
    assert ctxmeter.recall(original_id(text)) == text
    assert ctxmeter.recall(int(original_id(text)), lines="1-") == text


def test_a_pattern_sees_no_line_ending_and_a_bad_one_is_explained(store_path):
    text = log().replace("\n", "\r\n")
    ctxmeter.compress(text)
    assert ctxmeter.recall(original_id(text), pattern="/orders/0 in 0 ms$") == f"1:{text.splitlines(keepends=True)[0]}"
    with pytest.raises(CtxmeterError, match="not a regular expression"):
        ctxmeter.recall(original_id(text), pattern="a{99999999999}")


def test_the_route_is_one_that_the_agent_has(store_path):
    kinds = {
        ("Read", "Bash", "mcp__ctxmeter__recall"): RouteKind.TOOL,
        ("Read", "Bash", "mcp__diary__recall"): RouteKind.SHELL,
        ("exec",): RouteKind.SHELL,
        ("read_file",): RouteKind.FILE,
    }
    assert {names: choose_route(tools(*names), store_path).kind for names in kinds} == kinds
    assert choose_route(tools("get_weather"), store_path) is None
    deferred = Block(Kind.TOOL_DEFINITION, "{}", "mcp__ctxmeter__recall", deferred=True)
    assert choose_route([deferred], store_path) is None


def test_an_agent_with_only_a_read_tool_gets_a_private_file(store_path):
    route = choose_route(tools("read"), store_path)
    originals.publish(store_path, route, [log()])
    file = Path(re.search(r"read (/.*)\]", evicted(log(), route))[1])
    assert file.read_text() == log()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert is_recall(call("read", path=str(file)))
    with closing(originals.open_ledger(store_path)) as ledger:
        originals.delete(ledger, store_path, [file.name])
    assert not file.exists()


def test_a_tool_of_the_users_own_is_named_in_the_note(store_path):
    instruction = Route(RouteKind.TOOL, "expand").instruction(original_id(log()))
    assert instruction in ctxmeter.compress(log(), recall_tool="expand")
    assert [file.name for file in store_path.parent.iterdir()] == ["ctxmeter.db.ledger"]
    assert originals.ledger_path(store_path).stat().st_mode & 0o777 == 0o600


def test_nothing_is_written_when_nothing_is_lost(store_path):
    text = json.dumps([{"id": n, "state": "open"} for n in range(900)])
    assert len(ctxmeter.compress(text, lossless=True)) < len(text) / 4
    assert ctxmeter.compress(source(), path="a.py") == source()
    assert not store_path.parent.exists()


def test_no_note_is_given_for_an_original_that_cannot_be_kept(store_path):
    store_path.parent.mkdir()
    originals.ledger_path(store_path).write_text("not a database, " * 100)
    with pytest.raises(CtxmeterError, match="cannot be kept"):
        ctxmeter.compress(log())


def test_recall_reads_past_a_writer_that_has_not_committed(store_path):
    ctxmeter.compress(log())
    with closing(sqlite3.connect(originals.ledger_path(store_path), isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        originals.save(writer, ["later"])
        assert ctxmeter.recall(original_id(log())) == log()


def test_compress_and_recall_on_the_command_line(tmp_path):
    (tmp_path / "app.log").write_text(log())
    (tmp_path / "totals.py").write_text(source())
    assert original_id(log()) in command("compress", tmp_path / "app.log").stdout
    assert "def total_1(items, rate) L7-11" in command("compress", tmp_path / "totals.py", "--outline").stdout
    lines = log().splitlines(keepends=True)
    assert command("recall", original_id(log()), "--lines", "3-4").stdout == "".join(lines[2:4])
    assert command("recall", original_id(log()), "--pattern", r"/1234 ").stdout == f"1235:{lines[1234]}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": "../ledger"}, "not an id"),
        ({"id": "999999999999999"}, "no original"),
        ({"lines": "9000-"}, "has lines 1-2000"),
        ({"lines": "ten"}, "not a range"),
        ({"pattern": "("}, "not a regular expression"),
    ],
)
def test_a_bad_request_names_its_cause(arguments, message):
    ctxmeter.compress(log())
    with pytest.raises(CtxmeterError, match=message):
        ctxmeter.recall(**{"id": original_id(log()), **arguments})


def test_a_file_that_is_not_text_is_refused(tmp_path):
    (tmp_path / "wide.log").write_text(log(), encoding="utf-16")
    refused = command("compress", tmp_path / "wide.log", check=False)
    assert (refused.returncode, "not UTF-8" in refused.stderr) == (1, True)
