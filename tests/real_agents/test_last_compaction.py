"""A session that ends with a compaction."""

from tests.real_agents.agents import CLAUDE
from tests.real_agents.harness import Bench, Steps, needs_agents
from tests.real_agents.isolation import isolated
from tests.real_agents.test_run import totals
from tests.standin import Reply

pytestmark = needs_agents


@isolated
def test_it_counts_once_from_the_wire_the_transcript_or_both(tmp_path):
    bench = Bench(CLAUDE, tmp_path)
    with bench.serving(Steps([Reply(tools=[bench.agent.shell("ls")])])):
        for arguments in (["List the files."], ["-c", "/compact"]):
            done = bench.ctxmeter("run", "--", *bench.agent.command, *arguments)
            assert done.returncode == 0, done.stderr
    captured = totals(bench)
    assert (captured["sessions"], captured["compactions"]) == (1, 1)
    bench.ctxmeter("import")
    assert totals(bench) == captured
    bench.env["CTXMETER_DB"] = str(tmp_path / "transcript-only.db")
    bench.ctxmeter("import")
    assert totals(bench)["compactions"] == 1
