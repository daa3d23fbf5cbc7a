import json
import subprocess
import sys

import pytest

from ctxmeter.insights.status import status
from ctxmeter.store import health
from tests.insights.scripted import Agent, report, source
from tests.proxy import ctxmeter


def test_an_empty_store_says_how_to_fill_it():
    assert "ctxmeter import" in ctxmeter("report").stdout
    assert ctxmeter("status").stdout == "No session yet.\n"
    assert json.loads(ctxmeter("sessions", "--json").stdout) == []


def test_the_report_gives_the_stand_ins_bill_in_every_form(traffic):
    Agent(traffic).say("Fix it.").read("a", "b").compact().read("a").finish()
    traffic.imported()
    receipts, totals = traffic.provider.receipts, report()["totals"]
    assert totals["cost_usd"] == pytest.approx(sum(each.cost for each in receipts))
    for name in ("fresh", "cache_read", "cache_write", "output"):
        assert totals[f"{name}_tokens"] == sum(getattr(each, name) for each in receipts)
    assert (totals["sessions"], totals["calls"], totals["compactions"]) == (1, 5, 1)
    assert json.loads(ctxmeter("sessions", "--json").stdout)[0]["cost_usd"] == pytest.approx(totals["cost_usd"])
    printed = ctxmeter("report", "--reprice", "gpt-5.5").stdout
    for expected in (f"${totals['cost_usd']:.2f}", "The window", "The cache", "Re-reads", "sliding-3", "same tokens"):
        assert expected in printed
    assert report("--until", "2020-01-01")["totals"]["calls"] == 0


def test_unpriced_and_unrecorded_calls_are_named_and_text_stays_text(traffic, store_path):
    Agent(traffic).say("[bold]Fix\x1b[2J it.").use("Read", {"file_path": "\x1b]0;[red]a"}, source("a")).finish()
    for entry in traffic.entries:
        for part in (entry["request"]["postData"], entry["response"]["content"]):
            part["text"] = part["text"].replace("claude-opus-5", "home-grown")
    traffic.imported()
    reporter = health.Reporter(store_path)
    reporter.count("not recorded: too large", calls=3)
    reporter.close()
    printed = ctxmeter("report").stdout + ctxmeter("sessions").stdout
    assert "2 calls unpriced, and in no dollar figure (home-grown)" in printed
    assert "3 calls not recorded: too large" in printed
    assert "[bold]Fix" in printed
    assert "\x1b" not in printed
    assert "$0.00" not in printed.partition("What if")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--since", "01/02/2027"], "is not a day"), (["--since", "2027-02-01", "--until", "2027-01-01"], "not after")],
)
def test_a_bad_filter_is_named(arguments, message):
    done = ctxmeter("report", *arguments, check=False)
    assert done.returncode
    assert message in done.stderr


@pytest.mark.parametrize(
    ("ending", "pause", "rule", "compact"),
    [
        (lambda agent: agent.finish(), 60, "warm", False),
        (lambda agent: agent.finish(), 600, "cold_return", True),
        (lambda agent: agent.edit("a").read("b"), 600, "mid_change", False),
        (lambda agent: agent.use("ExitPlanMode", {"plan": "Do it."}, "Approved."), 60, "end_of_planning", True),
        (lambda agent: agent.compact().finish(), 600, "small", False),
    ],
)
def test_status_follows_the_four_rules(traffic, ending, pause, rule, compact):
    ending(Agent(traffic).say("Fix it.").use("Read", {"file_path": "big.py"}, source("big", 14_000)))
    live = status(traffic.imported().store, now=traffic.now + pause)
    assert (live.rule, live.compact) == (rule, compact)
    assert live.context_tokens == traffic.provider.receipts[-1].input
    assert live.warm_seconds == max(0, 300 - pause)


def test_status_loads_nothing_slow(traffic):
    Agent(traffic).say("Fix it.").read("a").finish()
    traffic.imported()
    command = [sys.executable, "-X", "importtime", "-m", "ctxmeter_cli", "status"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert " context | $" in done.stdout
    assert not [name for name in ("polars", "genai_prices", "sqlmodel", "tiktoken") if name in done.stderr]
