"""The mitmproxy addon."""

from pathlib import Path


def script_path() -> Path:
    """The script to give to `mitmdump -s`."""
    return Path(__file__).with_name("scripts") / "ctxmeter_proxy.py"
