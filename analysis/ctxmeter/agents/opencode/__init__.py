"""opencode."""

from pathlib import Path

from ctxmeter.agents.opencode import identity
from ctxmeter.agents.profile import Agent, TranscriptFormat, folder_from, tools_by_action
from ctxmeter.conversation import Api

_RESERVED_TOKENS = 20_000  # it compacts this far below the limit


def _folders() -> list[Path]:
    usual = folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"
    return [usual, usual / folder_from("OPENCODE_DB", ".")]


def _ceiling_setting(ceiling: int, _: int) -> str:
    return f'"input": {ceiling + _RESERVED_TOKENS} in the "limit" of your model in opencode.json'


AGENT = Agent(
    name=identity.NAME,
    title="opencode",
    identify=identity.identify,
    user_agents=("opencode/",),
    prompt_openings=("You are OpenCode", "You are opencode"),
    api=Api.ANTHROPIC,
    ceiling_setting=_ceiling_setting,
    tools=tools_by_action(
        read="read",
        search="grep",
        list="glob list",
        edit="edit multiedit patch apply_patch",
        write="write",
        shell="bash",
        web="webfetch websearch codesearch",
        subagent="task",
        plan="todowrite todoread plan_enter plan_exit",
        ask="question",
    ),
    injected_openings=(identity.SUMMARY_QUESTION, "Continue if you have next steps"),
    summary_pattern=r"(?:---\s*)?## (?:Goal|Objective)\n(?s:.*)\n## Relevant [Ff]iles",
    mcp_pattern=r"([^_]+)_.",
    transcripts=TranscriptFormat(_folders, ("opencode*.db",), f"{__name__}.reader"),
)
