"""The frame around every page."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st


def draw(store: Path, demo_store: Path, samples: Sequence[Path]) -> None:
    st.title("ctxmeter")
