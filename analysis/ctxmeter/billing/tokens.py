"""Token counts from tiktoken, or from length while its vocabulary is not on this machine."""

import contextlib
import hashlib
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ctxmeter import paths
from ctxmeter.conversation import Block

if TYPE_CHECKING:
    from tiktoken import Encoding

CACHE_VARIABLE = "TIKTOKEN_CACHE_DIR"
VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken's name for its copy of o200k_base
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
BYTES_PER_TOKEN = 3.7
SLICE_CHARS = 8_000  # tiktoken slows down, then overflows its stack, on a very long run of one kind of character
RECHECK_SECONDS = 5.0


class _Vocabulary:
    def __init__(self) -> None:
        self.encoding: Encoding | None = None
        self.next_check = 0.0
        self.lock = threading.Lock()

    def get(self) -> "Encoding | None":
        if self.encoding is None and time.monotonic() >= self.next_check:
            if _is_on_disk():
                self.load()
            self.next_check = time.monotonic() + RECHECK_SECONDS
        return self.encoding

    def load(self) -> None:
        """tiktoken downloads the vocabulary if it is missing, and takes its folder only from the environment."""
        from tiktoken import Encoding
        from tiktoken_ext.openai_public import o200k_base  # type: ignore[import-untyped]

        with self.lock:
            chosen = os.environ.get(CACHE_VARIABLE)
            os.environ[CACHE_VARIABLE] = str(_folder())
            try:
                definition = o200k_base()
            finally:
                if not chosen:
                    del os.environ[CACHE_VARIABLE]
            self.encoding = Encoding(**definition)
            definition["mergeable_ranks"].clear()  # some 25 MB; the encoder has made its own copy


_vocabulary = _Vocabulary()


def _folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or paths.data_folder() / "tiktoken")


def _is_on_disk() -> bool:
    try:
        return hashlib.sha256((_folder() / VOCABULARY_FILE).read_bytes()).hexdigest() == VOCABULARY_SHA256
    except OSError:
        return False


def is_exact() -> bool:
    """False while counts are estimated from length."""
    return _vocabulary.encoding is not None or _is_on_disk()


def fetch_vocabulary() -> bool:
    """Download the vocabulary once, unless CTXMETER_OFFLINE=1. It can block, so keep it off a call's path."""
    if not is_exact() and os.environ.get("CTXMETER_OFFLINE") != "1":
        with contextlib.suppress(OSError, ValueError):
            _vocabulary.load()
    return is_exact()


def count(text: str) -> int:
    if not text:
        return 0
    encoding = _vocabulary.get()
    if encoding is None:
        return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
    return sum(len(encoding.encode_ordinary(piece)) for piece in _slices(text))


def size(blocks: Iterable[Block]) -> None:
    """Fill in `Block.tokens` where it is not yet known."""
    counted: dict[int, int] = {}
    for block in blocks:
        if block.tokens < 0:
            if block.id not in counted:
                counted[block.id] = count(block.text)
            block.tokens = counted[block.id]


def _slices(text: str) -> Iterator[str]:
    """Cut before a space where there is one, since a token starts there anyway."""
    start = 0
    while len(text) - start > SLICE_CHARS:
        space = text.rfind(" ", start + SLICE_CHARS // 2, start + SLICE_CHARS)
        end = space if space > 0 else start + SLICE_CHARS
        yield text[start:end]
        start = end
    yield text[start:]
