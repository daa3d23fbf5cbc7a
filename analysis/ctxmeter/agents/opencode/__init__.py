"""opencode."""

from ctxmeter.agents.opencode import identity
from ctxmeter.agents.profile import Agent, tools_by_action
from ctxmeter.conversation import Api


def _ceiling_setting(ceiling: int, limit: int) -> str:
    return f'"compaction": {{"reserved": {max(limit - ceiling, 0)}}} in opencode.json'


AGENT = Agent(
    name="opencode",
    title="opencode",
    identify=identity.identify,
    user_agents=("opencode/",),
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
)
