"""How each provider's prompt cache works."""

import re
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ctxmeter.conversation import Api, Request

MINUTE = 60
HOUR = 3600


class CacheStyle(StrEnum):
    """Where the provider writes the entries that a later call can read."""

    BREAKPOINTS = "breakpoints"  # only where the client asks
    REQUEST_END = "request_end"  # at the end of each request, and where the client asks
    PREFIX = "prefix"  # everywhere: the longest prefix seen before is read
    NONE = "none"


class CacheRules(Struct, frozen=True):
    style: CacheStyle
    minimum_tokens: int = 0
    """A shorter prefix is not cached."""
    granularity: int = 1
    """Reads are rounded down to a multiple of this."""
    lifetime_seconds: int = 5 * MINUTE
    """From the start of the last call that wrote or read the entry. For a best-effort cache, the typical one."""
    long_lifetime_seconds: int | None = None
    """The dearer lifetime that a client can ask for."""
    max_breakpoints: int = 0
    lookback: int | None = None
    """How many positions before a breakpoint, itself included, are searched for an entry; None for all."""
    best_effort: bool = False
    """An entry may go early or stay late, so its survival is learned from receipts."""
    prefix_settings: tuple[str, ...] = ()
    """Request fields whose change loses the cached messages."""

    def settings_in(self, request: Request) -> str:
        return str([request.settings.get(name) for name in self.prefix_settings])

    def readable(self, tokens: float) -> float:
        """How much of a cached prefix of this size is billed as read."""
        if self.style is CacheStyle.NONE or tokens < self.minimum_tokens:
            return 0
        return tokens - tokens % self.granularity if self.granularity > 1 else tokens


NO_CACHE = CacheRules(CacheStyle.NONE)

_CLAUDE = CacheRules(
    CacheStyle.BREAKPOINTS,
    minimum_tokens=1024,
    long_lifetime_seconds=HOUR,
    max_breakpoints=4,
    lookback=20,
    prefix_settings=("tool_choice", "thinking", "output_config", "speed"),
)
_OPENAI_SETTINGS = ("prompt_cache_key", "text", "response_format", "reasoning", "reasoning_effort", "service_tier")
_GPT = CacheRules(
    CacheStyle.REQUEST_END,
    minimum_tokens=1024,
    lifetime_seconds=30 * MINUTE,
    long_lifetime_seconds=12 * HOUR,
    max_breakpoints=4,
    prefix_settings=_OPENAI_SETTINGS,
)
_AUTOMATIC = CacheRules(CacheStyle.PREFIX, lifetime_seconds=10 * MINUTE, best_effort=True)
_OLDER_GPT = replace(
    _AUTOMATIC, minimum_tokens=1024, granularity=128, lifetime_seconds=30 * MINUTE, prefix_settings=_OPENAI_SETTINGS
)

# The first pattern found in the model's name decides.
_BY_MODEL = (
    (r"claude-(fable|mythos|opus-[5-9]|(sonnet|haiku)-(5[-.][5-9]|[6-9]))", replace(_CLAUDE, minimum_tokens=512)),
    (r"claude-(opus-4[-.]7|3[-.]5-haiku|3-haiku)", replace(_CLAUDE, minimum_tokens=2048)),
    (r"claude-(opus-4[-.][56]|haiku-4[-.]5)", replace(_CLAUDE, minimum_tokens=4096)),
    (r"claude", _CLAUDE),
    (r"amazon\.nova", replace(_CLAUDE, long_lifetime_seconds=None)),
    (r"gpt-oss", _AUTOMATIC),
    (r"gpt-(5\.[6-9]|[6-9])", _GPT),
    (r"gpt-5\.5", replace(_OLDER_GPT, granularity=2048)),
    (r"gpt-|codex|\bo[134]\b", _OLDER_GPT),
    (r"gemini-2", replace(_AUTOMATIC, minimum_tokens=2048)),
    (r"gemini", replace(_AUTOMATIC, minimum_tokens=4096)),
    (r"deepseek", replace(_AUTOMATIC, granularity=64, lifetime_seconds=HOUR)),
)


@lru_cache(maxsize=1024)
def rules_for(api: Api, provider: str, model: str) -> CacheRules:
    """A gateway follows its upstream's rules, so the model decides. An unknown one is taken to reuse any prefix."""
    rules = next((rules for pattern, rules in _BY_MODEL if re.search(pattern, model.lower())), None)
    if rules is None:
        return _CLAUDE if api is Api.CONVERSE or provider == "anthropic" else _AUTOMATIC
    if rules.style is CacheStyle.REQUEST_END and api is not Api.RESPONSES:
        return replace(rules, long_lifetime_seconds=None)
    return rules
