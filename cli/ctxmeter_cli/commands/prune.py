"""`ctxmeter prune`: delete sessions, or only their text."""

from typing import Annotated

import typer

from ctxmeter.errors import CtxmeterError
from ctxmeter_cli import filters, terminal

app = typer.Typer()

LISTED_SESSIONS = 10


@app.command("prune")
def prune(
    before: Annotated[
        str | None, typer.Option(metavar="WHEN", help=f"Sessions last active before {filters.WHEN}.")
    ] = None,
    session: Annotated[list[int] | None, typer.Option(metavar="ID", help="This session. Repeat it for more.")] = None,
    text_only: Annotated[bool, typer.Option("--text-only", help="Keep receipts, costs and block sizes.")] = False,
    rewritten: Annotated[
        bool, typer.Option("--rewritten", help="Rewritten sessions too, which then cannot be resumed safely.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete sessions, or only their text, and give the space back."""
    if before is None and not session:
        raise CtxmeterError("Say what to delete: --before 30d, or --session ID.")
    from ctxmeter.insights.wording import counted
    from ctxmeter.pipeline import pruning
    from ctxmeter.store.database import Store

    moment = None if before is None else filters.moment(before)
    with Store() as store:
        plan = pruning.plan(store, moment, session or [], rewritten_too=rewritten)
        for row in plan.doomed[:LISTED_SESSIONS]:
            terminal.say(f"{row.id:>6}  {row.name}")
        if len(plan.doomed) > LISTED_SESSIONS:
            terminal.say(f"        and {len(plan.doomed) - LISTED_SESSIONS:,} more")
        if plan.spared:
            spared = counted(len(plan.spared), "rewritten session")
            terminal.say(f"Sparing {spared}, to keep resuming safe. --rewritten deletes those too.")
        what = ("the text of " if text_only else "") + counted(len(plan.doomed), "session")
        if not yes:
            typer.confirm(f"Delete {what}?", abort=True)
        freed = pruning.prune(store, plan, text_only=text_only)
    terminal.say(f"Deleted {what}, and gave back {freed / 1e6:,.1f} MB.")
