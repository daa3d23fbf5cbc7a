"""How long a cache entry lives, as far as receipts tell."""

from ctxmeter.billing.cache_rules import CacheRules


def lifetime_after(rules: CacheRules, written: int, written_long: int, before: int | None) -> int:
    """The lifetime of the newest cache entry. A call that writes nothing only refreshes the one before."""
    if rules.long_lifetime_seconds and written and written_long >= written:
        return rules.long_lifetime_seconds
    return rules.lifetime_seconds if written or before is None else before
