"""The two kinds of prompt cache: entries written at breakpoints, and automatic prefixes."""

from itertools import accumulate

from tests.standin.pieces import prefixes


class BreakpointCache:
    def __init__(self):
        self._entries = {}

    def bill(self, receipt, window, hashes, marks, reachable, minimum, long_ttl):
        """`marks` maps each breakpoint's index to its lifetime; only `reachable` indexes are looked up."""
        now = receipt.at
        totals = list(accumulate(piece.tokens for piece in window))
        marks = {index: ttl for index, ttl in marks.items() if totals[index] >= minimum}
        hit = max((index for index in reachable if self._lifetime(hashes[index], now)), default=-1)
        read = totals[hit] if hit >= 0 else 0
        paid_ttl = self._lifetime(hashes[hit], now) if hit >= 0 else 0
        for index, asked in ({hit: paid_ttl} | marks if hit >= 0 else marks).items():
            # What was read is not paid for again, so it cannot gain a longer life.
            ttl = asked if index > hit else self._lifetime(hashes[index], now) or min(asked, paid_ttl)
            self._entries[hashes[index]] = (now, ttl)
        receipt.cache_read = read
        receipt.cache_write = max([read, *(totals[index] for index in marks)]) - read
        receipt.cache_write_long = max([read, *(totals[i] for i, ttl in marks.items() if ttl == long_ttl)]) - read
        receipt.fresh = sum(totals[-1:]) - read - receipt.cache_write

    def _lifetime(self, key, now):
        used, ttl = self._entries.get(key, (0, 0))
        return ttl if now - used <= ttl else 0


class PrefixCache:
    """Every prefix is kept, for nothing."""

    def __init__(self):
        self._expiry = {}

    def bill(self, receipt, window, seed, minimum, step, ttl):
        hashes = prefixes((piece.key for piece in window), seed)
        shared = 0
        for key, piece in zip(hashes, window, strict=True):
            if self._expiry.get(key, float("-inf")) < receipt.at:
                break
            shared += piece.tokens
        self._expiry.update(dict.fromkeys(hashes, receipt.at + ttl))
        shared -= shared % step
        receipt.cache_read = shared if shared >= minimum else 0
        receipt.fresh = sum(piece.tokens for piece in window) - receipt.cache_read
