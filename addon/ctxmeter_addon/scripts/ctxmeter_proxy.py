"""The installed script for `mitmdump -s`. It has a folder to itself, as mitmproxy puts that on the import path."""

from ctxmeter_addon.assembly import build

addons = build()
