"""Calls of agents that send no ids, placed by their history alone."""

import pytest

from ctxmeter.pipeline.recorder import Recorder
from ctxmeter.store.database import Store
from ctxmeter.store.sessions import list_sessions, load_session
from tests.standin import Fault, Reply, Use
from tests.traffic import NOON, TOOLS, Scene

SUMMARY = "So far the parser was read and its tests were found to be failing on empty input."


@pytest.fixture
def scene():
    with Store() as store:
        yield Scene(Recorder(store))


def layout(scene):
    store = scene.recorder.store
    sessions = [load_session(store, row.id) for row in reversed(list_sessions(store))]
    return [[(thread.kind, len(thread.calls)) for thread in session.threads] for session in sessions]


def work(scene, history, steps=4, name="parser"):
    for step in range(steps):
        history = scene.read(history, f"src/{name}/module_number_{step}.py")
    return history


def test_the_same_question_asked_again_is_a_new_session_unless_it_failed(scene):
    scene.ask(["What is two and two?"], Reply(fault=Fault(status=529)))
    scene.ask(["What is two and two?"], "Four")
    scene.ask(["What is two and two?"], "Four")
    assert layout(scene) == [[("main", 2)], [("main", 1)]]


def test_sessions_that_take_turns_stay_apart_across_a_restart(scene):
    first, second = ["Fix the parser"], ["Fix the parser"]
    for step in range(3):
        first, second = scene.read(first, f"a{step}.py"), scene.read(second, f"b{step}.py")
        scene.recorder = Recorder(scene.recorder.store)
    assert layout(scene) == [[("main", 3)], [("main", 3)]]


def test_going_back_to_an_earlier_point_forks_the_thread_and_both_can_go_on(scene):
    early = work(scene, ["Fix the parser"], 2)
    late = work(scene, early, 2, "lexer")
    other = work(
        scene,
        [*early[:-1], {"role": "user", "content": [*early[-1]["content"], {"type": "text", "text": "No"}]}],
        2,
        "other",
    )
    work(scene, late, 1, "last")
    work(scene, other, 1, "another")
    assert layout(scene) == [[("main", 5), ("fork", 3)]]


def test_a_history_whose_old_results_were_cleared_is_the_same_thread(scene):
    history = work(scene, ["Fix the parser"])
    history[2] = {"role": "user", "content": [history[2]["content"][0] | {"content": "[cleared]"}]}
    work(scene, history, 1, "lexer")
    assert layout(scene) == [[("main", 5)]]


@pytest.mark.parametrize("kept", [0, 2])
def test_a_history_that_starts_again_from_its_summary_is_the_same_thread(scene, kept):
    history = work(scene, ["Fix the parser"])
    scene.ask([*history, "Summarise all this."], SUMMARY, tools=TOOLS)
    work(scene, [f"Earlier: {SUMMARY}", *history[len(history) - kept :]], 2, "lexer")
    assert layout(scene) == [[("main", 7)]]


def test_a_summary_made_from_a_flattened_history_stays_in_the_session(scene):
    history = work(scene, ["Fix the parser"])
    scene.ask([f"Summarise: {history}"], SUMMARY)
    work(scene, [f"Earlier: {SUMMARY}"], 2, "lexer")
    assert layout(scene) == [[("main", 6), ("side", 1)]]


def test_a_session_that_is_resumed_in_another_run_and_compacted_at_once_stays_whole(scene):
    history = work(scene, ["Fix the parser"])
    scene.recorder = Recorder(scene.recorder.store, run="the next day")
    scene.ask([f"Summarise: {history}"], SUMMARY)
    work(scene, [f"Earlier: {SUMMARY}", *history[-2:]], 2, "lexer")
    assert layout(scene) == [[("main", 6), ("side", 1)]]


def test_a_stock_reply_that_another_prompt_lists_is_no_summary(scene):
    scene.ask(work(scene, ["Fix the parser"]), "Everything is in order now")
    scene.ask(["Answer 'Everything is in order now' or 'No'"], "No")
    assert layout(scene) == [[("main", 5)], [("main", 1)]]


def test_a_task_handed_to_a_fresh_history_is_a_subagent(scene):
    task = "Find every caller of the tokenizer and list them"
    scene.ask(["Fix the parser"], Reply(tools=[Use("delegate", {"task": task})]), tools=TOOLS)
    work(scene, [task], 2)
    assert layout(scene) == [[("main", 1), ("subagent", 2)]]


def test_one_call_sessions_that_retrieve_the_same_passage_stay_apart(scene):
    passage = "Refunds are paid within fourteen days of the return reaching our warehouse"
    for number in range(5):
        scene.ask([f"<document>{passage}</document> Question {number}"], passage)
    assert layout(scene) == [[("main", 1)]] * 5


def test_a_call_never_continues_one_that_began_after_it(scene):
    later = Scene(scene.recorder, NOON + 3600)
    later.ask(["Fix the parser"], Reply(fault=Fault(status=529)))
    scene.ask(["Fix the parser"], "Done")
    assert layout(scene) == [[("main", 1)], [("main", 1)]]


def test_sessions_that_are_the_same_word_for_word_stay_apart_when_they_run_at_once(scene):
    history = ["Fix the parser"]
    for step in range(4):
        for _ in range(3):
            said = scene.ask(history, f"This is step {step}, and the same in every one of the sessions")
        history = [*history, said, "Go on"]
    assert layout(scene) == [[("main", 4)]] * 3
