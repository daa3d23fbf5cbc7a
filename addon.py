"""Run `mitmdump -s addon.py` to record an agent's calls."""

from ctxmeter_addon.assembly import build

addons = build()
