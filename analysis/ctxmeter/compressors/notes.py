"""The short notes that say what was removed and how to get it back."""

import re
from enum import StrEnum

from msgspec import Struct

from ctxmeter.conversation import content_id

NOTE_MARK = "[ctxmeter: "
NOTE = re.compile(r"\[ctxmeter: .{0,1000}\](?=\r?$)", re.MULTILINE)
ID_DIGITS = 15  # decimal digits cost fewer tokens than the same bits in hexadecimal
ID_STEP = 10_000  # an id is the leading digits of the text's content id


class RouteKind(StrEnum):
    TOOL = "tool"
    SHELL = "shell"
    FILE = "file"


class Route(Struct, frozen=True):
    """How one agent gets an original back."""

    kind: RouteKind
    target: str
    """The tool's name, the command, or the folder of originals with its closing separator."""

    def instruction(self, original_id: str) -> str:
        if self.kind is RouteKind.TOOL:
            return f"call {self.target} with id {original_id}"
        if self.kind is RouteKind.SHELL:
            return f"run `{self.target} {original_id}`"
        return f"read {self.target}{original_id}"


ASSUMED_ROUTE = Route(RouteKind.SHELL, "/home/user/.local/share/ctxmeter/ctxmeter.db.recall")
"""For predictions, where only a note's length matters."""


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def original_id(text: str) -> str:
    return f"{content_id(as_bytes(text)) // ID_STEP:0{ID_DIGITS}}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def remark(what: str) -> str:
    """A note for a change that loses nothing."""
    return f"{NOTE_MARK}{what}]"


def note(what: str, original: str, route: Route) -> str:
    return remark(f"{what}. Full text: {route.instruction(original_id(original))}")


def evicted(text: str, route: Route) -> str:
    """What stands in for a whole result. The call above it says the rest."""
    lines = text.count("\n") + 1
    return note(f"{counted(lines, 'line')} removed", text, route)


def has_note(text: str) -> bool:
    return NOTE_MARK in text and NOTE.search(text) is not None


def without_notes(text: str) -> str:
    return NOTE.sub("", text) if NOTE_MARK in text else text
