"""`ctxmeter status`"""

import typer

from ctxmeter_cli import filters, terminal

app = typer.Typer()


@app.command("status")
def show_status(session: filters.SessionId = None, as_json: filters.AsJson = False) -> None:
    """One line about the live session: its context, how long its cache stays warm, and whether to compact."""
    from ctxmeter.insights.status import status
    from ctxmeter.store.database import Store

    with Store() as store:
        live = status(store, session)
    nothing = "No session yet." if session is None else f"There are no calls in session {session}."
    if as_json:
        terminal.print_json(live or {"line": nothing, "session": None})
    else:
        print(terminal.plain(live.line if live else nothing))
