"""Chooses a way back to the originals that an agent really has, and knows when it is being used."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from ctxmeter.agents import Action, tool_action
from ctxmeter.compressors.notes import Route, RouteKind
from ctxmeter.compressors.origin import origin_of
from ctxmeter.compressors.places import launcher_path, originals_folder
from ctxmeter.conversation import Block, Kind

__all__ = ["Route", "choose_route", "is_recall", "launcher_path", "originals_folder", "shell_route"]

RECALL_TOOL = re.compile(r"ctxmeter[\W_]*recall$")


def shell_route(store: Path) -> Route:
    return Route(RouteKind.SHELL, shlex.quote(launcher_path(store).as_posix()))


def choose_route(tools: Iterable[Block], store: Path) -> Route | None:
    """The best route among a request's tool definitions; None leaves only lossless edits."""
    names = [tool.name for tool in tools if tool.kind is Kind.TOOL_DEFINITION and not tool.deferred]
    for name in names:
        if RECALL_TOOL.search(name):
            return Route(RouteKind.TOOL, name)
    actions = {tool_action(name) for name in names}
    if Action.SHELL in actions:
        return shell_route(store)
    if Action.READ in actions:
        return Route(RouteKind.FILE, f"{originals_folder(store)}{os.sep}")
    return None


def is_recall(call: Block | None) -> bool:
    return origin_of(call).recalls
