"""Each block is stored once, and every request can be rebuilt."""

import json
import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxmeter.exchange import Exchange
from ctxmeter.pipeline.recorder import Recorder
from ctxmeter.store import results
from ctxmeter.store.bodies import rebuild
from ctxmeter.store.database import Store
from tests.traffic import NOON, Scene, asking, rows

texts = st.text(min_size=1) | st.text('ab"\\\n\x01\x02é😀 ', min_size=32, max_size=60)
values = st.recursive(
    st.none() | st.integers() | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4
)
blocks = st.one_of(
    st.fixed_dictionaries({"type": st.just("text"), "text": texts}),
    st.fixed_dictionaries({"type": st.just("thinking"), "thinking": texts, "signature": texts}),
    st.fixed_dictionaries(
        {"type": st.just("tool_use"), "id": texts, "name": texts, "input": st.dictionaries(texts, values)}
    ),
    st.fixed_dictionaries({"type": st.just("tool_result"), "tool_use_id": texts, "content": texts}),
    st.fixed_dictionaries({"type": st.just("not_yet_invented"), "value": values}),
)
messages = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant"]), "content": texts | st.lists(blocks, max_size=3)}
)
spellings = st.sampled_from([{}, {"indent": 1}, {"separators": (",", ":"), "ensure_ascii": False, "sort_keys": True}])


def test_any_request_rebuilds_to_the_same_json():
    store = Store()
    recorder, clock = Recorder(store), iter(range(10**6))

    @settings(derandomize=True, max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(messages, min_size=1, max_size=4), texts, spellings)
    def check(history, system, spelling):
        body = asking(*history, system=system)
        sent = json.dumps(body, **spelling).encode()
        call = recorder.record(Exchange("https://api.anthropic.com/v1/messages", NOON + next(clock), request_body=sent))
        assert json.loads(rebuild(store, call.id)) == body

    with store:
        check()


def test_a_call_costs_what_it_adds_not_what_it_resends(store_path):
    noise = random.Random(1)
    with Store() as store:
        scene, history = Scene(Recorder(store)), ["Read them all"]
        for number in range(60):
            history = scene.read(history, f"{number}.py", noise.randbytes(2000).hex())
    [(stored,)] = rows(
        store_path, "SELECT (SELECT sum(length(data)) FROM text) + (SELECT sum(length(skeleton)) FROM piece)"
    )
    assert stored < 60 * 2000 * 1.3
    assert len(rows(store_path, "SELECT * FROM history")) <= len(history)


def test_a_result_that_cannot_be_saved_is_still_computed_only_once():
    computed = []

    def count_calls(session):
        computed.append(session.id)
        return len(session.calls)

    with Store(busy_seconds=0) as store, Store() as other:
        Scene(Recorder(store)).ask(["Hello"], "Fine")
        with other.transaction():
            found = [results.per_session(store, "calls", "", int, count_calls) for _ in range(2)]
    assert (found, computed) == ([{1: 1}] * 2, [1])
