"""`ctxmeter rewrite`"""

from typing import TYPE_CHECKING, Annotated

import typer

from ctxmeter.errors import CtxmeterError
from ctxmeter_cli import filters

if TYPE_CHECKING:
    from ctxmeter.strategies import Options

app = typer.Typer()


@app.command("rewrite")
def rewrite(
    strategy: Annotated[
        str | None,
        typer.Argument(metavar="[NAME|off]", help="Such as auto or compress+ttl. Leave it out to see what is set."),
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter that whatif takes, as in boldness=0.3."),
    ] = None,
    passage_tags: Annotated[
        list[str] | None,
        typer.Option("--passage-tag", metavar="TAG", help="Retrieved passages inside this tag may be compressed."),
    ] = None,
    as_json: filters.AsJson = False,
) -> None:
    """Switch live rewriting on or off. Running proxies follow within a second."""
    from ctxmeter.insights.governing import governing
    from ctxmeter.insights.realised import UNPROXIED, realised, rewritten_sessions
    from ctxmeter.store import switch
    from ctxmeter.store.database import Store
    from ctxmeter_cli import terminal

    if strategy is None and (parameters or passage_tags):
        raise CtxmeterError("Name the strategy too, as in `ctxmeter rewrite auto --set boldness=0.3`.")
    with Store() as store, terminal.progress("Pricing rewritten sessions") as progress:
        if strategy is not None:
            switch.put(store, strategy, _options(parameters or [], passage_tags or []))
        stored, proxies, any_rewritten = switch.get(store), governing(store), bool(rewritten_sessions(store))
        savings = realised(store, progress=progress) if strategy is None else None
    if as_json:
        terminal.print_json(
            {"strategy": stored.strategy, "options": stored.options, "proxies": proxies, "realised": savings}
        )
        return
    settings = "".join(f", {name} {value}" for name, value in stored.options.items())
    terminal.say(f"The stored switch is {stored.strategy}{settings}.", "bold")
    for proxy in proxies:
        terminal.say(proxy.sentence)
    if stored.strategy != "off" or any_rewritten:
        terminal.say("An edit stands for its session's life, so resume a rewritten session through the proxy.", "dim")
    if savings and savings.sessions:
        terminal.say(savings.finding)
        for session in savings.sessions:
            if session.unproxied:
                terminal.say(f"{session.name}: {UNPROXIED}", "yellow")


def _options(parameters: list[str], passage_tags: list[str]) -> "Options":
    from msgspec import ValidationError, convert

    from ctxmeter.strategies import Options

    known = [name for name in Options.__struct_fields__ if name != "passage_tags"]
    given = {name.replace("-", "_"): value for name, _, value in (each.partition("=") for each in parameters)}
    for name in given.keys() - known:
        raise CtxmeterError(f"There is no parameter {name!r}. Choose from {', '.join(known)}.")
    try:
        return convert(given | {"passage_tags": passage_tags}, Options, strict=False)
    except ValidationError as error:
        raise CtxmeterError(f"--set: {error}.") from error
