"""Real agents follow a note to the exact original, in their default sandbox and with ctxmeter not on their PATH."""

import re
import shutil

import pytest

from tests.real_agents.agents import AGENTS
from tests.real_agents.harness import FINISHED, Bench, Steps, needs_agents
from tests.real_agents.isolation import isolated
from tests.standin import Reply

ROUTE = re.compile(r"\[ctxmeter: .*Full text: run `(.+)`\]")
PASSING = "".join(f"tests/test_orders.py::test_total_{number} PASSED\n" for number in range(250))
OUTPUT = f"{PASSING}tests/test_orders.py::test_rounding FAILED\n===== 1 failed, 250 passed in 0.52s ====="


@needs_agents
@pytest.mark.parametrize("name", ["claude-code", "codex", "pi"])
@isolated
def test_an_agent_follows_a_note_and_resumes(tmp_path, name):
    bench = Bench(AGENTS[name], tmp_path)
    agent = bench.agent
    assert not shutil.which("ctxmeter", path=bench.env["PATH"])
    (bench.project / "check.sh").write_text(f"cat <<'END'\n{OUTPUT}\nEND\n")

    def follow_the_note(asked):
        return Reply("I need all of it.", [agent.shell(ROUTE.search(asked.texts("result")[-1])[1])], 30)

    steps = Steps([Reply("Checking.", [agent.shell("sh check.sh")], 30), follow_the_note])
    with bench.serving(steps) as standin:
        done = bench.ctxmeter("run", "--strategy", "auto", "--", *agent.command, "Run check.sh.")
        assert done.returncode == 0 and FINISHED in done.stdout, done.stdout + done.stderr
        shrunk, recalled = standin.answers[-1].asked.texts("result")
        resumed = bench.ctxmeter("run", "--", *agent.command, *agent.resume, "Thanks.")
    assert "test_rounding FAILED" in shrunk and len(shrunk) < len(OUTPUT) / 5
    assert OUTPUT in recalled
    assert "ctxmeter run" in done.stderr
    assert resumed.returncode == 0
    assert standin.answers[-1].asked.texts("result") == [shrunk, recalled]
    assert standin.rejections == []


@needs_agents
@pytest.mark.parametrize("name", AGENTS)
@isolated
def test_edits_stand_through_an_agents_own_drift_and_a_resume(tmp_path, name):
    """Agents respell, annotate and reorder what they resend, which must not unhook an edit from its history."""
    bench = Bench(AGENTS[name], tmp_path)
    agent = bench.agent
    command = [word.replace("claude-opus-5-6", "claude-sonnet-4-5") for word in agent.command]
    replies = []
    for number in range(8):
        table = bench.project / f"orders{number}.txt"
        table.write_text("".join(f"order {number}-{row} was packed and sent on time\n" for row in range(200)))
        replies.append(Reply(f"Table {number}.", [agent.read(str(table))], 30))
    with bench.serving(Steps(replies)) as standin:
        first = bench.ctxmeter("run", "--strategy", "sliding-3+compress", "--", *command, "Read the orders.")
        resumed = bench.ctxmeter("run", "--strategy", "off", "--", *command, *agent.resume, "Thanks.")
    assert (first.returncode, resumed.returncode) == (0, 0), first.stderr + resumed.stderr
    turns = [answer for answer in standin.answers if answer.asked.texts("result")]
    removed = [sum("removed" in text for text in answer.asked.texts("result")) for answer in turns]
    keeps_history_upstream = name in ("codex", "pi")
    assert removed[:8] == ([0] * 8 if keeps_history_upstream else [0, 0, 0, 1, 2, 3, 4, 5])
    if name != "gemini-cli":  # it resumes without its thought signatures, which is another history
        assert turns[8].asked.texts("result") == turns[7].asked.texts("result")
    assert standin.rejections == []
