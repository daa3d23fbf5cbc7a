"""Compressed texts, each stored once under the hash of its UTF-8 bytes."""

import threading
from collections.abc import Iterable

import zstandard

from ctxmeter.store.database import AMONG, Store, listed


class _Codecs(threading.local):
    """Making a codec costs more than using it on a short text, and one cannot serve two threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor()
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def squeeze(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def expand(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)


def read_texts(store: Store, ids: Iterable[int | None]) -> dict[int, bytes]:
    """Those that were pruned are left out."""
    rows = store.db.execute(f"SELECT id, data FROM text WHERE id {AMONG}", (listed(ids),))
    return {text_id: expand(data) for text_id, data in rows}
