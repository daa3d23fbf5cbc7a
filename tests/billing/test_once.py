import pytest

from tests.agents.scripted import START, Claude
from tests.insights.scripted import Traffic, report
from tests.proxy import ctxmeter


@pytest.mark.parametrize("transcript_first", [False, True])
def test_a_call_that_is_both_captured_and_imported_counts_once(tmp_path, transcript_first):
    log, traffic = Claude(), Traffic(tmp_path)
    log.user("Hello")
    log.reply(1, "Hello to you")
    reply = log.lines[-1]["message"] | {"type": "message"}
    request = {"model": reply["model"], "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}
    traffic.now = START + 1
    traffic.add(request, reply, {"user-agent": "claude-cli/2.1", "x-claude-code-session-id": "session-1"})
    files = [traffic.saved(), log.write(tmp_path / "logs" / "session-1.jsonl")]
    for file in files[::-1] if transcript_first else files:
        ctxmeter("import", file)
    found = report()["totals"]
    assert (found["sessions"], found["calls"]) == (1, 1)
    assert found["cost_usd"] == pytest.approx((3 * 3 + 1000 * 0.3 + 200 * 3.75 + 20 * 15) / 1e6)
