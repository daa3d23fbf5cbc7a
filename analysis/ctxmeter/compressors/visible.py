"""An index of what the model can still see: tool results, and the text that its edits wrote."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import DecodeError, json

from ctxmeter.agents import Action, tool_action
from ctxmeter.compressors.envelopes import unwrap
from ctxmeter.compressors.numbering import without_numbers
from ctxmeter.conversation import Block

SHINGLE = 3  # lines; one line alone, such as a brace, is found everywhere
SMALLEST_SOURCE = 200  # characters
WRITTEN_KEYS = ("content", "file_text", "new_string", "newString", "newText", "new_str")


class Source(NamedTuple):
    block_id: int
    call: Block | None
    shown: str

    @property
    def is_arguments(self) -> bool:
        return self.call is not None and self.call.id == self.block_id


class Run(NamedTuple):
    """Lines `start` to `end` of a new text, which stand in the same order in `source`."""

    start: int
    end: int
    source: Source


def shingles(lines: list[str]) -> Iterator[int]:
    return map(hash, zip(*(lines[skip:] for skip in range(SHINGLE)), strict=False))


def _written(call: Block) -> str:
    """The new text in the arguments of an edit or a write."""
    if len(call.text) < SMALLEST_SOURCE or tool_action(call.name) not in (Action.EDIT, Action.WRITE):
        return ""
    try:
        arguments = json.decode(call.text, type=dict[str, object])
    except (DecodeError, RecursionError, UnicodeError):
        return ""
    return next((text for key in WRITTEN_KEYS if isinstance(text := arguments.get(key), str)), "")


class Visible:
    """Add results in the order of the window. Indexing waits until a search needs it."""

    def __init__(self) -> None:
        self._sources: list[Source] = []
        self._present: dict[int, Source] = {}
        self._removed: set[int] = set()
        self._lines: list[str | None] = []  # of every indexed source, with None after each
        self._starts: list[int] = []
        self._latest: dict[int, int] = {}
        self._by_body: dict[int, list[Source]] = {}
        self._bodies_hashed = 0

    def add(self, block: Block, call: Block | None = None, shown: str | None = None) -> None:
        """`shown` is what the model reads, if an edit has changed the block. Adding again replaces it."""
        sources = [Source(block.id, call, block.text if shown is None else shown)]
        if call is not None and call.id not in self._removed and (written := _written(call)):
            sources.insert(0, Source(call.id, call, written))
        self._present.update((source.block_id, source) for source in sources)
        self._sources += sources

    def remove(self, block_id: int) -> None:
        """For a result, or for a call whose arguments are gone."""
        self._present.pop(block_id, None)
        self._removed.add(block_id)

    def newest_first(self) -> Iterator[Source]:
        """The results."""
        return (source for source in reversed(self._sources) if self._is_present(source) and not source.is_arguments)

    def showing(self, body: str) -> Source | None:
        """The newest result that is just this text, but for the agent's wrapping."""
        for source in self._sources[self._bodies_hashed :]:
            if len(source.shown) >= SMALLEST_SOURCE and not source.is_arguments:
                self._by_body.setdefault(hash(unwrap(source.shown).body), []).append(source)
        self._bodies_hashed = len(self._sources)
        alike = reversed(self._by_body.get(hash(body), ()) if len(body) >= SMALLEST_SOURCE else ())
        return next((each for each in alike if self._is_present(each) and unwrap(each.shown).body == body), None)

    def runs(self, lines: list[str]) -> Iterator[Run]:
        """Repeated runs in `lines`, in order, without overlap, each as long as it can be."""
        self._index()
        known, done = self._lines, 0
        for start, at in enumerate(map(self._latest.get, shingles(lines))):
            if at is None or start < done:
                continue
            source = self._sources[bisect_right(self._starts, at) - 1]
            if not self._is_present(source):
                continue
            end, shift = start, at - start
            while end < len(lines) and lines[end] == known[end + shift]:
                end += 1
            if end - start < SHINGLE:
                continue
            first = start
            while first > done and lines[first - 1] == known[first - 1 + shift]:
                first -= 1
            yield Run(first, end, source)
            done = end

    def holder(self, lines: list[str]) -> Source | None:
        """A result that shows all of `lines` in one piece. Arguments will not do: their text is escaped."""
        self._index()
        for start in range(0, len(lines), max(1, len(lines) // 8)):
            at = self._latest.get(hash(tuple(lines[start : start + SHINGLE])))
            if at is not None and at >= start and self._lines[at - start : at - start + len(lines)] == lines:
                source = self._sources[bisect_right(self._starts, at) - 1]
                if self._is_present(source) and not source.is_arguments:
                    return source
        return None

    def _is_present(self, source: Source) -> bool:
        return self._present.get(source.block_id) is source

    def _index(self) -> None:
        for source in self._sources[len(self._starts) :]:
            start = len(self._lines)
            self._starts.append(start)
            if len(source.shown) >= SMALLEST_SOURCE and self._is_present(source):
                lines = (source.shown if source.is_arguments else without_numbers(source.shown)).split("\n")
                self._latest.update(zip(shingles(lines), range(start, start + len(lines)), strict=False))
                self._lines += lines
            self._lines.append(None)
