"""HTTP content encodings. A body that was cut short gives what it holds so far."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator

import brotli
import zstandard

from ctxmeter.wire.limits import MAX_BODY_BYTES, UnreadableError, check_size

_CHUNK = 2**20
_INPUT_CHUNK = 2**14


def _inflate(body: bytes, window_bits: int) -> Iterator[bytes]:
    stream = zlib.decompressobj(window_bits)
    for start in range(0, len(body), _INPUT_CHUNK):
        rest = body[start : start + _INPUT_CHUNK]
        while rest:
            yield stream.decompress(rest)
            rest = stream.unused_data
            if stream.eof:  # a server may send each event as a member of its own
                stream = zlib.decompressobj(window_bits)


def _undeflate(body: bytes) -> Iterator[bytes]:
    has_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    return _inflate(body, zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


def _unzstd(body: bytes) -> Iterator[bytes]:
    reader = zstandard.ZstdDecompressor(max_window_size=MAX_BODY_BYTES).stream_reader(body, read_across_frames=True)
    return iter(lambda: reader.read(_CHUNK), b"")


def _unbrotli(body: bytes) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    while chunk := stream.process(body, output_buffer_limit=_CHUNK):
        yield chunk
        body = b""


_CODECS: dict[str, tuple[Callable[[bytes], Iterable[bytes]], Callable[[bytes], bytes]]] = {
    "gzip": (lambda body: _inflate(body, 16 + zlib.MAX_WBITS), lambda body: gzip.compress(body, 1, mtime=0)),
    "deflate": (_undeflate, lambda body: zlib.compress(body, 1)),
    "zstd": (_unzstd, lambda body: zstandard.compress(body, 1)),
    "br": (_unbrotli, lambda body: brotli.compress(body, quality=1)),
}
_MAX_LAYERS = 3


def _layers(encoding: str) -> list[str]:
    names = [name.removeprefix("x-") for name in encoding.lower().replace(",", " ").split() if name != "identity"]
    if len(names) > _MAX_LAYERS or not _CODECS.keys() >= set(names):
        raise UnreadableError(f"The content encoding {encoding[:40]!r} is not supported.")
    return names


def decode(body: bytes, encoding: str) -> bytes:
    check_size(len(body))
    for name in reversed(_layers(encoding)):
        plain = bytearray()
        try:
            for chunk in _CODECS[name][0](body) if body else ():
                check_size(len(plain) + len(chunk))
                plain += chunk
        except (zlib.error, zstandard.ZstdError, brotli.error) as error:
            raise UnreadableError(f"The body is not valid {name}.") from error
        body = bytes(plain)
    return body


def encode(body: bytes, encoding: str) -> bytes:
    for name in _layers(encoding):
        body = _CODECS[name][1](body)
    return body
