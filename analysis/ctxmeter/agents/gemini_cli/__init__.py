"""Google's Gemini CLI."""

from pathlib import Path

from ctxmeter.agents.gemini_cli import identity
from ctxmeter.agents.profile import Agent, TranscriptFormat, folder_from, tools_by_action
from ctxmeter.conversation import Api


def _folders() -> list[Path]:
    return [folder_from("GEMINI_CLI_HOME", "~") / ".gemini" / "tmp"]


def _ceiling_setting(ceiling: int, limit: int) -> str:
    return f'"model": {{"compressionThreshold": {min(ceiling / limit, 1):.2f}}} in ~/.gemini/settings.json'


AGENT = Agent(
    name=identity.NAME,
    title="Gemini CLI",
    identify=identity.identify,
    user_agents=("geminicli",),
    prompt_openings=("You are Gemini CLI",),
    api=Api.GEMINI,
    ceiling_setting=_ceiling_setting,
    tools=tools_by_action(
        read="read_file read_many_files",
        search="grep_search search_file_content",
        list="glob list_directory",
        edit="replace",
        write="write_file",
        shell="run_shell_command read_background_output list_background_processes",
        web="web_fetch google_web_search",
        subagent="invoke_agent delegate_to_agent codebase_investigator complete_task",
        plan="write_todos enter_plan_mode update_topic",
        ask="ask_user",
    ),
    injected_tags=("session_context", "loaded_context", "hook_context"),
    injected_openings=("This is the Gemini CLI. We are", "System: Please continue."),
    summary_openings=identity.SUMMARY_OPENINGS,
    pruned_pattern=r'\[Tool output collapsed from previous turn[^\]\n]*\][\s."}]*\Z|\A.{0,20}<tool_output_masked>',
    transcripts=TranscriptFormat(_folders, ("*/chats/**/*.json", "*/chats/**/*.jsonl"), f"{__name__}.reader"),
)
