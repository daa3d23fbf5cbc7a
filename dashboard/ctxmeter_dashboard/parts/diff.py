"""Differences between prompts, with what did not change folded away."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from ctxmeter.insights.views.comparing import Entry, Fate, spans
from ctxmeter.insights.wording import counted, shortened
from ctxmeter_dashboard.parts.text import clipped

MOST_ENTRIES = 150
MOST_SPANS = 400
SPAN_CHARS = 4000
OPENED = 3

_FORMS = {
    Fate.UNCHANGED: "{}",
    Fate.ADDED: "<ins>{}</ins>",
    Fate.REMOVED: "<del>{}</del>",
    Fate.FOLDED: " <i>[… {} …]</i> ",
}


def characters(old: str, new: str) -> str:
    found = spans(old, new)
    shown = "".join(_FORMS[fate].format(clipped(words, SPAN_CHARS)) for fate, words in found[:MOST_SPANS])
    more = "<i> … and further changes</i>" * (len(found) > MOST_SPANS)
    return f'<div class="captured" tabindex="0">{shown}{more}</div>'


def show(entries: Sequence[Entry]) -> None:
    """The first few changed blocks are open, since the first is the one that broke the cache."""
    if len(entries) > MOST_ENTRIES:
        half = MOST_ENTRIES // 2
        skipped = Entry(Fate.FOLDED, f"… {counted(len(entries) - MOST_ENTRIES, 'more difference')} …")
        entries = [*entries[:half], skipped, *entries[-half:]]
    opened = [entry for entry in entries if entry.fate is Fate.CHANGED][:OPENED]
    st.html("".join(_entry(entry, is_open=entry in opened) for entry in entries) or "<p>The prompt is empty.</p>")


def _entry(entry: Entry, *, is_open: bool) -> str:
    fate, what, old, new = entry
    if fate in (Fate.UNCHANGED, Fate.FOLDED):
        return f'<div class="change unchanged">{escape(what)}{" unchanged" * (fate is Fate.UNCHANGED)}</div>'
    if fate is Fate.CHANGED:
        body, opening = characters(old, new), ""
    else:
        body = f'<div class="captured">{clipped(old or new, SPAN_CHARS) or "<i>It has no readable text.</i>"}</div>'
        opening = escape(shortened(old or new, 160))
    summary = f'<summary><b>{fate.capitalize()}:</b> {escape(what)} <span class="note">{opening}</span></summary>'
    return f'<details class="change {fate}"{" open" * is_open}>{summary}{body}</details>'
