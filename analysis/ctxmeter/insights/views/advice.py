"""The few actions worth most, each with its evidence and the exact setting or command."""

from collections.abc import Iterable, Iterator

import polars as pl
from msgspec import Struct

from ctxmeter.insights.ceiling.results import Curve
from ctxmeter.insights.profile.differences import Culprit
from ctxmeter.insights.profile.labels import Category
from ctxmeter.insights.profile.misses import Cause
from ctxmeter.insights.status import COLD_RETURN_TOKENS, KEPT_TOKENS
from ctxmeter.insights.views.cache import misses
from ctxmeter.insights.views.scope import Scope, total
from ctxmeter.insights.views.window import window
from ctxmeter.insights.whatif.results import WhatIf
from ctxmeter.insights.wording import counted, dollars, percent, shortened, tokens

MOST_ACTIONS = 5
MIN_SHARE = 0.005
LARGE_INSTRUCTIONS_SHARE = 0.1
STABILISE = "ctxmeter rewrite stabilise"
_DRIFT = pl.col("culprit").is_in([Culprit.CLOCK, Culprit.NONCE, Culprit.REORDERED_TOOLS])
_PREFIX = pl.col("cause").is_in([Cause.SYSTEM_CHANGED, Cause.TOOLS_CHANGED])
_MISS_ACTIONS = (
    (_PREFIX & _DRIFT, "Hold the start of the prompt still", STABILISE),
    (pl.col("cause") == Cause.BREAKPOINT_MISSING, "Put a cache breakpoint at the end of each request", STABILISE),
    (
        _PREFIX & ~_DRIFT,
        "Keep tools and instructions fixed in a session",
        "Connect MCP servers and set modes before the first prompt",
    ),
    (
        pl.col("cause") == Cause.MODEL_CHANGED,
        "Keep to one model in a session",
        "Switch models in a new session, or right after /compact",
    ),
    (
        pl.col("cause") == Cause.SETTINGS_CHANGED,
        "Keep settings fixed in a session",
        "Choose thinking and effort before the first prompt",
    ),
)


class Action(Struct):
    """Actions overlap, so their dollars do not add up."""

    title: str
    usd: float
    """What it would have saved over the selection."""
    evidence: str
    how: str
    at_most: bool = False
    """`usd` is an upper bound."""


def advice(scope: Scope, what_if: WhatIf | None = None, curves: Iterable[Curve] = ()) -> list[Action]:
    found = misses(scope)
    actions = [*_from_misses(found), *_cold_returns(found), *_from_window(scope), *_from_curves(curves)]
    if what_if and (best := what_if.best):
        evidence = (
            f"Replayed, it saves {percent(best.cost_saved)} of the input bill, or {percent(best.net_saved)} after harm."
        )
        evidence += " Part of that rests on the provider's own clearing, which is unverified." * best.less_certain
        actions.append(Action(f"Switch on {best.name}", best.net_saved_usd, evidence, f"ctxmeter rewrite {best.name}"))
    least = MIN_SHARE * total(scope.calls, "cost_usd")
    return sorted((each for each in actions if each.usd > least), key=lambda each: -each.usd)[:MOST_ACTIONS]


def _from_misses(found: pl.DataFrame) -> Iterator[Action]:
    for test, title, how in _MISS_ACTIONS:
        if len(some := found.filter(test)):
            top = some.row(0, named=True)
            example = ", ".join(filter(None, (top["where"], shortened(top["culprit"]))))
            evidence = (
                f"{counted(len(some), 'miss', 'misses')}; the dearest is in session {top['session']} ({example})."
            )
            yield Action(title, total(some, "wasted_usd"), evidence, how, at_most=how != STABILISE)


def _cold_returns(found: pl.DataFrame) -> Iterator[Action]:
    large = found.filter(pl.col("cause") == Cause.EXPIRED, pl.col("tokens") > COLD_RETURN_TOKENS)
    spared = large.select(usd=pl.col("wasted_usd") * (1 - KEPT_TOKENS / pl.col("tokens")))
    evidence = f"{counted(len(large), 'return')} to a cold context of over {tokens(COLD_RETURN_TOKENS)} tokens."
    how = "Run /compact before a long break, or start a new session after it; `ctxmeter status` shows the time left"
    yield Action("Do not come back to a large, cold context", total(spared, "usd"), evidence, how, at_most=True)


def _from_window(scope: Scope) -> Iterator[Action]:
    view = window(scope)
    idle = view.servers.filter(pl.col("server") != "", pl.col("unused") == pl.col("definitions"))
    if len(idle):
        names = ", ".join(shortened(name, 40) for name in idle["server"][:5])
        evidence = f"{counted(int(total(idle, 'definitions')), 'tool definition')} were resent and never called."
        how = f"Remove from the agent's MCP settings (`claude mcp remove NAME`, `codex mcp remove NAME`): {names}"
        yield Action("Remove the MCP servers that you never use", total(idle, "usd"), evidence, how)
    for row in view.categories.filter(category=Category.INSTRUCTIONS.value).iter_rows(named=True):
        if (row["share"] or 0) > LARGE_INSTRUCTIONS_SHARE:
            evidence = f"Injected instructions cost {dollars(row['usd'])}, {percent(row['share'])} of the input bill."
            how = "Shorten CLAUDE.md, AGENTS.md and rule files, and switch off skills that you do not use"
            yield Action("Halve the injected instructions", row["usd"] / 2, evidence, how, at_most=True)


def _from_curves(curves: Iterable[Curve]) -> Iterator[Action]:
    for curve in curves:
        if curve.best:
            how = curve.best.setting or "Run /compact when `ctxmeter status` says so"
            yield Action(f"Change when {curve.agent} compacts", curve.best.saved_usd, curve.finding, how)
