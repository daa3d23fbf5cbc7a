"""Imports, each in a thread of its own: Streamlit ends a page's run at any click, which would leave one half done."""

import threading
from collections.abc import Sequence
from pathlib import Path

from ctxmeter.errors import CtxmeterError
from ctxmeter.store.database import Store
from ctxmeter_dashboard.data import progress

REDRAW_SECONDS = 0.2

_latest: dict[Path, "Import"] = {}
_lock = threading.Lock()


class Import(threading.Thread):
    def __init__(self, store: Path, files: Sequence[Path]) -> None:
        super().__init__(daemon=True)
        self.store, self.files = store, files
        self.problems = ["The import stopped early. `ctxmeter import` goes on from there, and says why."]
        self.state = (0, 1)

    def run(self) -> None:
        # These are slow to import, mitmproxy above all.
        from ctxmeter.pipeline.importing.importer import import_files
        from ctxmeter_addon.files import read_flows

        try:
            with Store(self.store) as store:
                summary = import_files(store, self.files, read_flows, self._report)
            self.problems = [str(problem) for problem in (*summary.failed, *summary.damaged)]
        except CtxmeterError as error:
            self.problems = [str(error)]

    def _report(self, done: int, total: int) -> None:
        self.state = (done, total)


def start(store: Path, files: Sequence[Path] = (), *, again: bool = True) -> None:
    """With no files, of the agents' own histories."""
    with _lock:
        if store not in _latest or (again and not _latest[store].is_alive()):
            _latest[store] = Import(store, files)
            _latest[store].start()


def finished(store: Path) -> Import | None:
    """This store's latest import. While it runs, its progress is all that a page shows."""
    job = _latest.get(store)
    with progress("Reading the files") as report:
        while job and job.is_alive():
            job.join(REDRAW_SECONDS)
            report(*job.state)
    return job
