import os
import subprocess
import sys
from itertools import batched

import pytest

from ctxmeter.errors import CtxmeterError
from ctxmeter.pipeline.evaluation.copies import fresh_copy
from ctxmeter.pipeline.evaluation.plan import read_plan
from ctxmeter.pipeline.evaluation.processes import supervise
from tests.proxy import ctxmeter
from tests.shared import ROOT

SAMPLE = ROOT / "samples" / "eval" / "tasks.toml"
TASK = '[[task]]\nfolder = "."\nagent = "agent -p \'fix it\'"\ncheck = "make test"\n'
CLEAN = "cap_usd = 2\n" + TASK


def read(tmp_path, content):
    (tmp_path / "tasks.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_plan(tmp_path / "tasks.toml")


def test_the_sample_states_its_cap_and_has_a_task_that_needs_doing(tmp_path):
    assert ctxmeter("eval", SAMPLE, "--dry-run").stdout.startswith("Spending cap: $3.00")
    [task] = read_plan(SAMPLE).tasks
    done = subprocess.run(task.check, cwd=fresh_copy(task.folder, tmp_path), capture_output=True, text=True)
    assert "Ran 3 tests" in done.stderr
    assert done.returncode == 1


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + CLEAN.replace("\n", "\r\n")) == read(tmp_path, CLEAN)
    assert read(tmp_path, CLEAN).tasks[0].agent == ["agent", "-p", "fix it"]


def test_every_arm_runs_once_before_any_runs_again(tmp_path):
    plan = read(tmp_path, 'arms = ["off", "auto", "pin"]\nrepeats = 30\n' + CLEAN)
    rounds = list(batched((slot.arm for slot in plan.schedule()), 3))
    assert [sorted(arms) for arms in rounds] == [["auto", "off", "pin"]] * 30
    assert len(set(rounds)) > 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TASK, "cap_usd"),
        *((f"cap_usd = {cap}\n{TASK}", "cap_usd") for cap in ("0", "-1", "inf", "nan", '"$5"')),
        (CLEAN + "repeats = 2\n", "unknown field `repeats`"),
        ("repeats = 0\n" + CLEAN, "repeats"),
        ("timeout_seconds = nan\n" + CLEAN, "timeout_seconds"),
        ('arms = ["off", "magic"]\n' + CLEAN, "magic"),
        (CLEAN + TASK, "two tasks"),
        (CLEAN.replace('"."', '"missing"'), "does not exist"),
        (CLEAN.replace("make test", "make && make test"), "no shell runs it"),
        (CLEAN.replace("make test", "make\\nmake test"), "no shell runs it"),
        (CLEAN.replace("make test", ""), "not a command"),
        (CLEAN.replace("make test", "echo 'open"), "cannot be split"),
        (CLEAN.replace("= 2", "="), "line 1"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        pytest.param("a = " + "[" * 100_000, "tasks.toml", id="deep"),
        pytest.param(CLEAN + "#" * 1_000_000, "over 1,000,000 bytes", id="long"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(CtxmeterError, match=message):
        read(tmp_path, content)


def test_a_copy_does_not_lead_back_to_the_original(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "data").write_text("original")
    (source / ".git").write_text("gitdir: /elsewhere")
    (source / "link").symlink_to(source / "data")
    (tmp_path / "library").write_text("outside")
    (source / "outside").symlink_to("../library")
    copy = fresh_copy(source, tmp_path / "scratch")
    (copy / "link").write_text("changed")
    assert [(folder / "data").read_text() for folder in (source, copy)] == ["original", "changed"]
    assert (copy / "outside").read_text() == "outside"
    assert not (copy / ".git").exists()


def test_a_command_that_hangs_or_is_missing(tmp_path):
    with (tmp_path / "log").open("wb") as log:
        assert supervise([sys.executable, "-c", "import time; time.sleep(600)"], tmp_path, os.environ, log, 0.2) is None
        with pytest.raises(CtxmeterError, match="cannot be started"):
            supervise(["./missing"], tmp_path, os.environ, log, 5)
