"""A store with any number of calls, made of copies of real transcripts.

    python -m benchmarks.large_store STORE --calls 100000

Each copy has its own ids and is a little older, but shares its text with the others. That keeps the file small; every
session still has to be read and analysed in full.
"""

import argparse
import itertools
import time
from pathlib import Path

from msgspec.structs import replace

from ctxmeter import agents
from ctxmeter.pipeline.recorder import Recorder
from ctxmeter.store.database import Store
from tests.shared import CORPUS

DAYS = 90


def copies():
    files = sorted(file for file in (CORPUS / "transcripts").rglob("*") if file.is_file())
    histories = [calls for file in files if (calls := list(agents.read_transcript(file)))]
    for copy in itertools.count():
        for calls in histories:
            days_ago = 1 + (copy * 7 + hash(tuple(calls[0].identity.session.encode()))) % DAYS
            shift = time.time() - days_ago * 86_400 - calls[-1].started
            for call in calls:
                identity = replace(call.identity, session=f"{call.identity.session}-{copy}")
                yield replace(call, key=f"{call.key}-{copy}", started=call.started + shift, identity=identity)


def build(path, calls):
    """Adds calls until the store has this many."""
    with Store(path) as store:
        recorder, source = Recorder(store), copies()
        while missing := max(calls - store.db.execute("SELECT count(*) FROM call").fetchone()[0], 0):
            recorder.add(itertools.islice(source, missing))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--calls", type=int, default=10_000)
    options = parser.parse_args()
    build(options.store, options.calls)
