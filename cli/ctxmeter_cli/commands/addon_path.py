"""`ctxmeter addon-path`."""

import typer

from ctxmeter_addon import script_path

app = typer.Typer()


@app.command("addon-path")
def addon_path() -> None:
    """Print the addon's path, for mitmdump -s."""
    print(script_path())
