"""A second process for a large import. It counts tokens while the first reads and writes.

All of its work is optional: whatever it fails to do, the first process does.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Any

from ctxmeter.billing import tokens
from ctxmeter.conversation import Block, Call

_NO_PROCESS = (BrokenExecutor, NotImplementedError, OSError)


class Helper:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        with suppress(*_NO_PROCESS):
            self._pool = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _follow_parent, (gc.get_threshold(),)
            )
        self._submit(tokens.count, "Loads the vocabulary.")

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def size(self, calls: Sequence[Call], seen: set[int]) -> Callable[[], None]:
        """Starts counting the blocks of histories not yet `seen`. The function returned waits, and fills them in."""
        blocks = _new_blocks(calls, seen)
        texts = list({block.text for block in blocks})
        counting = self._submit(_count, texts)

        def finish() -> None:
            if counting and not counting.exception():
                counts = dict(zip(texts, counting.result(), strict=True))
                for block in blocks:
                    block.tokens = counts[block.text]

        return finish

    def _submit[T](self, work: Callable[..., T], *arguments: Any) -> Future[T] | None:
        try:
            return self._pool.submit(work, *arguments) if self._pool else None
        except _NO_PROCESS:
            self._pool = None
            return None


def _new_blocks(calls: Sequence[Call], seen: set[int]) -> list[Block]:
    messages = [message for call in calls for message in call.reply.messages]
    for history in (history for call in calls for history in call.request.window.sections):
        while history.parent is not None and history.last is not None and history.id not in seen:
            seen.add(history.id)
            messages.append(history.last)
            history = history.parent
    return [block for message in messages for block in message.blocks if block.tokens < 0]


def _follow_parent(gc_threshold: tuple[int, int, int]) -> None:
    """Ctrl-C is for the parent to handle, and this process must not outlive one that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(*gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _count(texts: list[str]) -> list[int]:
    return [tokens.count(text) for text in texts]
