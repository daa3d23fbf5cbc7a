"""What every compressor returns, and the test of whether it was worth it."""

import string
from typing import NamedTuple

MINIMUM_TOKENS_SAVED = 12
MINIMUM_SHARE_SAVED = 0.02


class Shrunk(NamedTuple):
    text: str
    legend: str
    """Tells the model, in a few words, how to read the text or what is missing from it."""
    lossy: bool = False


def _byte_classes() -> bytes:
    classes = dict.fromkeys(range(128, 256), "u") | {ord("\n"): "n", ord(" "): " ", ord("\t"): "t"}
    classes |= dict.fromkeys(string.ascii_letters.encode(), "a") | dict.fromkeys(string.digits.encode(), "0")
    return "".join(classes.get(byte, ".") for byte in range(256)).encode()


BYTE_CLASSES = _byte_classes()
TOKENS_PER_PATTERN = {b"a": 0.21, b"0": 0.8, b".": 0.5, b"u": 0.3, b"n": 0.8, b" 0": 1.2, b"0t": 1.0}


def rough_tokens(text: str) -> float:
    """Needs no vocabulary, so that the same text gets the same treatment on every machine."""
    classes = text.encode(errors="surrogatepass").translate(BYTE_CLASSES)
    return sum(weight * classes.count(pattern) for pattern, weight in TOKENS_PER_PATTERN.items())


def clearly_smaller(shorter: str, original: str) -> bool:
    if len(shorter) >= len(original):
        return False
    before = rough_tokens(original)
    return before - rough_tokens(shorter) >= max(MINIMUM_TOKENS_SAVED, MINIMUM_SHARE_SAVED * before)
