"""Chooses the compressors for a tool's result, and puts their work together under one note."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ctxmeter.agents import persons_words, tool_use
from ctxmeter.compressors import (
    builds,
    diffs,
    json_documents,
    listings,
    logs,
    numbering,
    outlines,
    passing_tests,
    repeats,
    search_results,
    tables,
    terminal,
)
from ctxmeter.compressors.envelopes import Enveloped, unwrap, without_echo
from ctxmeter.compressors.kinds import kind_of
from ctxmeter.compressors.notes import Route, has_note, note, remark
from ctxmeter.compressors.origin import Origin, looks_like_code, origin_of
from ctxmeter.compressors.shrinking import Shrunk, clearly_smaller
from ctxmeter.compressors.visible import Visible
from ctxmeter.conversation import Block, Kind

__all__ = ["Compressed", "compress_result", "deduplicate", "kind_of", "outline_result", "shrink", "with_note"]

SHORTEST = 200  # characters; below this a note costs what it saves


class Step(NamedTuple):
    compressor: Callable[[str], Shrunk | None]
    lossy: bool = False
    unstructured_only: bool = False
    """It goes by the look of lines alone, so it is kept from source code, search results and what has been reshaped."""
    reshapes: bool = False


STEPS = (
    Step(terminal.clean, lossy=True),
    Step(json_documents.sample, lossy=True, reshapes=True),
    Step(json_documents.respell, reshapes=True),
    Step(tables.sample, lossy=True, unstructured_only=True, reshapes=True),
    Step(tables.fold_constants, unstructured_only=True, reshapes=True),
    Step(diffs.fold_generated, lossy=True),
    Step(diffs.shorten_headers, reshapes=True),
    Step(search_results.regroup, reshapes=True),
    Step(passing_tests.fold_passing, lossy=True, unstructured_only=True),
    Step(builds.fold_progress, lossy=True, unstructured_only=True),
    Step(logs.fold, lossy=True, unstructured_only=True),
    Step(listings.regroup),
    Step(numbering.thin),
)
VERBATIM_STEPS = (Step(numbering.thin),)


class Compressed(NamedTuple):
    text: str
    targets: tuple[int, ...] = ()
    """The earlier blocks that its pointers name. They must stay visible for as long as this text is sent."""
    lossy: bool = False
    """Its note names the original, which must be kept."""


def compress_result(
    text: str, call: Block | None, route: Route | None, visible: Visible | None = None
) -> Compressed | None:
    """What the model should get for a new result, or None for the text as it is. With no route, nothing is lost."""
    if len(text) < SHORTEST or not _may_change(text, origin := origin_of(call)):
        return None
    head, body, tail = unwrap(text)
    repeated = None
    if visible is not None and repeats.asked_again(call, visible):
        visible = None
    quotable = origin.verbatim or (looks_like_code(body) and not diffs.is_diff(body))
    if visible is not None and quotable:
        repeated = repeats.whole(body, visible)
    steps = [] if repeated else shrink(body, origin, lossy=route is not None)
    shorter = with_note(body, steps, text, route)
    if not clearly_smaller(shorter, body):
        shorter, steps = body, []
    if visible is not None and not quotable:
        repeated = repeats.runs(shorter, visible)
    shorter, targets = repeated or (shorter, ())
    if visible is not None and (reminded := repeats.reminder(tail, visible)):
        tail, targets = reminded.text, (*targets, *reminded.targets)
    result = without_echo(head, origin.command) + shorter + tail
    if not clearly_smaller(result, text):
        return None
    return Compressed(result, tuple(dict.fromkeys(targets)), any(step.lossy for step in steps))


def shrink(body: str, origin: Origin, *, lossy: bool) -> list[Shrunk]:
    """The steps that made a difference, each working on the text of the one before."""
    done: list[Shrunk] = []
    structured = origin.searches or looks_like_code(body) or diffs.is_diff(body)
    for step in VERBATIM_STEPS if origin.verbatim else STEPS:
        if (step.lossy and not lossy) or (step.unstructured_only and structured):
            continue
        shrunk = step.compressor(body.replace("\r\n", "\n") if step.lossy else body)
        if shrunk is not None and clearly_smaller(shrunk.text, body):
            done.append(shrunk)
            body = shrunk.text
            structured |= step.reshapes
    return done


def with_note(body: str, steps: Iterable[Shrunk], original: str, route: Route | None) -> str:
    steps = list(steps)
    if not steps:
        return body
    legend = "; ".join(step.legend for step in steps)
    lost = route is not None and any(step.lossy for step in steps)
    return f"{note(legend, original, route) if lost and route else remark(legend)}\n{steps[-1].text}"


def deduplicate(text: str, call: Block | None, visible: Visible) -> Compressed | None:
    """A pointer for a result that is the same as an earlier one, but for the agent's wrapping."""
    if len(text) < SHORTEST or not _may_change(text, origin_of(call)) or repeats.asked_again(call, visible):
        return None
    head, body, tail = unwrap(text)
    pointed = repeats.identical(body, visible)
    if pointed is None or not clearly_smaller(pointed.text, body):
        return None
    return Compressed(head + pointed.text + tail, pointed.targets)


def outline_result(text: str, call: Block | None, route: Route) -> str | None:
    """For a read that has gone stale. `text` is the original, not what an earlier edit made of it."""
    origin = origin_of(call)
    if call is None or not origin.path or not _may_change(text, origin):
        return None
    spans = tool_use(call).reads
    if len(spans) > 1 or (first := spans[0].first or 1) < 0:
        return None
    enveloped = unwrap(text)
    return replaced(enveloped, outlines.outline(enveloped.body, origin.path, first), route)


def replaced(enveloped: Enveloped, shrunk: Shrunk | None, route: Route) -> str | None:
    """The whole text with one compressor's work in place of its body, if that is clearly smaller."""
    if shrunk is None:
        return None
    original = "".join(enveloped)
    result = enveloped.head + with_note(enveloped.body, [shrunk], original, route) + enveloped.tail
    return result if clearly_smaller(result, original) else None


def _may_change(text: str, origin: Origin) -> bool:
    return not (origin.protected or has_note(text) or persons_words(Block(Kind.TOOL_RESULT, text, id=1)))
