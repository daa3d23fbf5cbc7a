"""The Streamlit dashboard."""

from collections.abc import Sequence
from pathlib import Path


def serve(store: Path, port: int | None = None, open_browser: bool = False, samples: Sequence[Path] = ()) -> None:
    """Serves on loopback until Ctrl-C or SIGTERM, and then returns. An empty store offers `samples` as a demo."""
    from ctxmeter_dashboard import server

    server.run(store, port, open_browser, samples)
