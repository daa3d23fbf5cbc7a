"""`ctxmeter run` in a shell that already points at `ctxmeter up`: two proxies see each call."""

import json

import pytest

from ctxmeter.exchange import Exchange
from ctxmeter.pipeline.recorder import Recorder
from ctxmeter.store.database import Store
from tests.standin import Provider
from tests.traffic import NOON, PATH, asking, rows


@pytest.mark.parametrize(
    ("run", "start", "end", "calls"),
    [("", 0.2, 0.9, 1), ("", -0.2, 1.1, 1), ("", 1.1, 1.9, 2), ("", 0.2, 1.2, 2), ("first", 0.2, 0.9, 2)],
)
def test_a_call_within_another_proxys_call_is_the_same_one(store_path, run, start, end, calls):
    """The others come from a server that gives every reply one id."""
    body = json.dumps(asking("Say hello")).encode()
    answer = Provider().answer(PATH, body)
    with Store() as store:
        for tag, started, ended in (("first", 0, 1), (run, start, end)):
            exchange = Exchange(f"https://api.anthropic.com{PATH}", NOON + started, {}, body, status=answer.status)
            exchange.response_body, exchange.ended = answer.body, NOON + ended
            Recorder(store, tag).record(exchange)
    assert len(rows(store_path)) == calls
