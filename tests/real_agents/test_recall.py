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
