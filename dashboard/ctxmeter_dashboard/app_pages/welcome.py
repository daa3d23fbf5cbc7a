"""An empty store, and the three ways to fill it."""

import threading
from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from ctxmeter.insights.refresh import refresh
from ctxmeter.pipeline.importing import ImportSummary, import_files
from ctxmeter.pipeline.importing_sources import usual_places
from ctxmeter.store.database import Store
from ctxmeter_dashboard.data import Data, progress
from ctxmeter_dashboard.parts import text

_importing = threading.Lock()
_demos: set[Path] = set()


def draw(data: Data, *, has_demo: bool) -> None:
    text.finding("No calls are recorded yet. There are three ways in.")
    history, agent, demo = st.columns(3)
    with history, text.card("Import my history"):
        text.say(
            "Reads the transcripts that Claude Code, Codex, pi, Gemini CLI and opencode keep on this machine. "
            "It changes none of them, and nothing leaves the machine."
        )
        st.space("stretch")
        asked = st.button("Import my history", type="primary")
    with agent, text.card("Run an agent"):
        text.say("Put ctxmeter before your agent's command. Its calls appear here as they happen.")
        st.space("stretch")
        st.code("ctxmeter run -- claude", language=None)
    with demo, text.card("See the demo"):
        text.say("Scripted sessions with something to show on every page. Your own store is left alone.")
        st.space("stretch")
        if has_demo:
            st.button("See the demo", on_click=st.session_state.update, args=[{"demo": True}])
        else:
            st.code("ctxmeter demo", language=None)
    if asked:
        _import_history(data)


def _import_history(data: Data) -> None:
    with _importing:
        summary = _import(data.path, [])
    st.session_state["import-problems"] = [str(problem) for problem in (*summary.failed, *summary.damaged)]
    if summary.session_ids:
        st.rerun()
    text.alert("Found nothing to import. For a file or folder somewhere else, run `ctxmeter import PATH`. Looked in:")
    text.note(*map(str, usual_places()))
    show_import_problems()


def show_import_problems() -> None:
    if problems := st.session_state.get("import-problems"):
        with st.expander(f"The import skipped some files or lines ({len(problems):,})"):
            text.captured("\n".join(problems))


def load_demo(path: Path, samples: Sequence[Path]) -> None:
    with _importing:
        if path not in _demos:
            _import(path, samples)
            _demos.add(path)


def _import(path: Path, files: Sequence[Path]) -> ImportSummary:
    from ctxmeter_addon.files import read_flows  # mitmproxy is slow to import

    with Store(path) as store:
        with progress("Reading") as report:
            summary = import_files(store, files, read_flows, report)
        with progress("Analysing") as report:
            refresh(store, summary.session_ids, report)
    return summary
