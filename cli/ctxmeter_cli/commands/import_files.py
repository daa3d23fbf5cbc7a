"""`ctxmeter import`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxmeter_cli import terminal

if TYPE_CHECKING:
    from ctxmeter.exchange import Exchange
    from ctxmeter.pipeline.importing import ImportSummary

app = typer.Typer()

MOST_LISTED = 20


@app.command("import")
def import_command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Files or folders. By default, the agents' own histories.", readable=False),
    ] = None,
) -> None:
    """Read transcripts of Claude Code, Codex, pi, Gemini CLI and opencode, and .flows and .har files."""
    from ctxmeter.pipeline.importing import import_files
    from ctxmeter.store.database import Store

    with Store() as store:
        with terminal.progress("Reading") as progress:
            summary = import_files(store, paths or [], _read_traffic, progress)
        _show_problems(summary)
        if summary.session_ids:
            from ctxmeter.insights.refresh import refresh

            with terminal.progress("Analysing") as progress:
                refresh(store, summary.session_ids, progress)
    if summary.files_read or summary.files_unchanged or summary.session_ids:
        _show_result(summary)
    elif not summary.failed:
        _show_where_we_looked(paths or [])
    if summary.failed or (paths and not summary.files_read and not summary.files_unchanged):
        raise typer.Exit(1)


def _read_traffic(path: Path) -> Iterable["Exchange"]:
    from ctxmeter_addon.files import read_flows  # mitmproxy is slow to import

    return read_flows(path)


def _show_problems(summary: "ImportSummary") -> None:
    foreign = [f"{path} is not a transcript, a .flows or a .har file: skipped." for path in summary.foreign]
    kinds = (("damaged lines", summary.damaged), ("files of other kinds", foreign), ("failures", summary.failed))
    for kind, problems in kinds:
        for problem in problems[:MOST_LISTED]:
            typer.echo(terminal.plain(str(problem)), err=True)
        if len(problems) > MOST_LISTED:
            typer.echo(f"... and {len(problems) - MOST_LISTED:,} more {kind}.", err=True)


def _show_result(summary: "ImportSummary") -> None:
    from ctxmeter.agents import agent_named
    from ctxmeter.insights.wording import counted

    if summary.new_calls:
        by_agent = ", ".join(f"{agent_named(name).title} {count:,}" for name, count in summary.new_calls.most_common())
        calls, files = counted(summary.new_calls.total(), "call"), counted(summary.files_read, "file")
        terminal.say(f"Imported {calls} from {files} ({by_agent}).", "bold")
    else:
        terminal.say("Nothing new.", "bold")
    if summary.known_calls:
        terminal.say(f"Already stored: {counted(summary.known_calls, 'call')}.")
    if summary.files_unchanged:
        terminal.say(f"Unchanged since the last import: {counted(summary.files_unchanged, 'file')}.")
    if summary.output_too_low:
        terminal.say(
            f"Output tokens are too low for {counted(summary.output_too_low, 'call')}: the agent logged the count "
            "at the start of the reply, so the true cost is higher. Input tokens are right.",
            "yellow",
        )
    if summary.new_calls:
        terminal.say("See the bill with `ctxmeter report` or `ctxmeter dashboard`.")


def _show_where_we_looked(paths: Sequence[Path]) -> None:
    from ctxmeter.pipeline.importing_sources import usual_places

    terminal.say("Found nothing to import. Looked in:")
    for place in paths or usual_places():
        terminal.say(f"  {place}")
    if not paths:
        terminal.say("Name a file or a folder with `ctxmeter import PATH`, or capture with `ctxmeter run -- AGENT`.")
