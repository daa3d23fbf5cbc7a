"""The one table of which edits each provider and model allows. What it does not know gets the narrowest."""

import re
from enum import StrEnum
from functools import lru_cache

from ctxmeter.billing.cache_rules import CacheStyle, rules_for
from ctxmeter.conversation import Api, Request
from ctxmeter.strategies.edit import EditKind

AT_BIRTH = frozenset({EditKind.COMPRESS, EditKind.DEDUP, EditKind.PIN})
TO_HISTORY = frozenset({EditKind.EVICT, EditKind.TRUNCATE})
HOLDING = frozenset({EditKind.HOLD, EditKind.ANNOUNCE, EditKind.ORDER})
CACHE_MARKS = frozenset({EditKind.BREAKPOINTS, EditKind.FRONTIER, EditKind.LIFETIME})
CLEARING = frozenset({EditKind.CLEAR})


class Binding(StrEnum):
    """Whether the signatures on a model's thinking cover what came before it."""

    FREE = "free"
    BOUND = "bound"
    UNKNOWN = "unknown"


_END = r"(?![-.]?\d{1,2}(?!\d))"  # no minor version follows; a date may
# The first pattern found in the model's name decides.
_BINDINGS = (
    (rf"claude-(3|(opus|sonnet|haiku)-4|(opus|sonnet|fable|mythos)-5{_END})", Binding.FREE),
    (r"claude-(opus|sonnet|haiku|fable|mythos)-\d", Binding.BOUND),
    (r"gpt-([3-6]|oss)|\bo[134]\b|codex|gemini-[1-4]", Binding.FREE),
    (r"deepseek|qwen|llama|mistral|devstral|gemma|kimi|glm-|grok-|amazon\.nova", Binding.FREE),
)


@lru_cache(maxsize=1024)
def binding_of(model: str) -> Binding:
    return next((binding for pattern, binding in _BINDINGS if re.search(pattern, model.lower())), Binding.UNKNOWN)


def legal_kinds(request: Request, provider: str) -> frozenset[EditKind]:
    """The kinds of new edit that this request may get."""
    clears = (
        "clear_tool_uses" in str(request.settings.get("context_management", "")) or "compaction" in request.settings
    )
    return _legal(request.api, provider, request.model, request.signed, _is_held(request), clears)


def why_not(kind: EditKind, request: Request) -> str:
    """The reason, for the user, that `legal_kinds` leaves this kind out."""
    if request.signed:
        return "the request is signed"
    if _is_held(request):
        return "the provider holds the history"
    if binding_of(request.model) is Binding.UNKNOWN:
        return "the model is unknown"
    if kind in TO_HISTORY:
        return "the model binds its thinking to the history"
    return "the provider does not offer it"


def _is_held(request: Request) -> bool:
    """Whether the provider keeps the history, or is about to."""
    names_one = any(map(request.settings.get, ("thread", "conversation", "cachedContent")))
    return bool(request.continues) or not request.window.complete or names_one


@lru_cache(maxsize=1024)
def _legal(api: Api, provider: str, model: str, signed: bool, held: bool, clears: bool) -> frozenset[EditKind]:
    binding, rules = binding_of(model), rules_for(api, provider, model)
    if signed:
        return frozenset()
    if held or binding is Binding.UNKNOWN:
        return AT_BIRTH
    legal = AT_BIRTH | HOLDING
    if binding is Binding.FREE:
        legal |= TO_HISTORY
    if api is Api.ANTHROPIC and rules.style is CacheStyle.BREAKPOINTS:
        legal |= CACHE_MARKS
        if not clears and "claude-3" not in model:
            legal |= CLEARING
    if api is Api.RESPONSES and rules.style is CacheStyle.REQUEST_END:
        legal |= {EditKind.FRONTIER}
    return legal
