"""The compressors, in the order in which they are tried. One output may hold several kinds of content."""

from collections.abc import Callable, Sequence
from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple

from ctxmeter.compressors import (
    builds,
    delimited,
    diffs,
    json_documents,
    json_fragments,
    listings,
    logs,
    numbering,
    passing_tests,
    search_results,
    stack_traces,
    terminal,
)
from ctxmeter.compressors.notes import Route, note, remark
from ctxmeter.compressors.origin import Origin, looks_like_code
from ctxmeter.compressors.shrinking import Shrunk, clearly_smaller


class Shape(Flag):
    PLAIN = 0
    CODE = auto()
    STRUCTURED = auto()  # matches, a diff, or what an earlier step has reshaped
    REPORT = auto()  # of tests or a build, whose messages stay word for word


class Step(NamedTuple):
    compressor: Callable[[str], Shrunk | None]
    lossy: bool = False
    avoids: Shape = Shape.PLAIN
    makes: Shape = Shape.PLAIN


OUTPUT_ONLY = Shape.CODE | Shape.STRUCTURED
STEPS = (
    Step(terminal.clean, lossy=True),
    Step(terminal.shorten_rules, lossy=True, avoids=OUTPUT_ONLY),
    Step(passing_tests.fold_passing, lossy=True, avoids=Shape.STRUCTURED, makes=Shape.REPORT),
    Step(stack_traces.fold_repeated_frames, lossy=True, avoids=Shape.STRUCTURED),
    Step(builds.fold_progress, lossy=True, avoids=OUTPUT_ONLY, makes=Shape.REPORT),
    Step(json_documents.sample, lossy=True, avoids=Shape.REPORT, makes=Shape.STRUCTURED),
    Step(json_documents.respell, avoids=Shape.REPORT, makes=Shape.STRUCTURED),
    Step(json_fragments.squeeze, avoids=Shape.REPORT, makes=Shape.STRUCTURED),
    Step(delimited.sample, lossy=True, avoids=OUTPUT_ONLY, makes=Shape.STRUCTURED),
    Step(delimited.fold_constants, avoids=OUTPUT_ONLY, makes=Shape.STRUCTURED),
    Step(diffs.fold_generated, lossy=True),
    Step(diffs.shorten_headers),
    Step(search_results.regroup, avoids=Shape.REPORT, makes=Shape.STRUCTURED),
    Step(logs.fold, lossy=True, avoids=OUTPUT_ONLY),
    Step(listings.regroup, avoids=Shape.CODE | Shape.REPORT),
    Step(numbering.thin, avoids=Shape.STRUCTURED | Shape.REPORT),
)
STEPS_FOR_A_READ = (Step(numbering.thin),)


@lru_cache(maxsize=4)  # the what-if asks once for each strategy; callers leave the list as it is
def shrink(body: str, origin: Origin, *, lossy: bool) -> list[Shrunk]:
    """The steps that made a difference, each working on the text of the one before."""
    done: list[Shrunk] = []
    shape = Shape.CODE if looks_like_code(body) else Shape.PLAIN
    if origin.searches or diffs.is_diff(body):
        shape |= Shape.STRUCTURED
    for step in STEPS_FOR_A_READ if origin.verbatim else STEPS:
        if (step.lossy and not lossy) or step.avoids & shape:
            continue
        given = body.replace("\r\n", "\n").removesuffix("\r") if step.lossy else body
        shrunk = step.compressor(given)
        if shrunk is not None and clearly_smaller(shrunk.text, given):
            done.append(shrunk)
            body = shrunk.text
            shape |= step.makes
    return done


def with_note(body: str, steps: Sequence[Shrunk], original: str, route: Route | None) -> str:
    if not steps:
        return body
    legend = "; ".join(step.legend for step in steps)
    if route is not None and any(step.lossy for step in steps):
        return f"{note(legend, original, route)}\n{steps[-1].text}"
    return f"{remark(legend)}\n{steps[-1].text}"
