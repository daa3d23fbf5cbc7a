"""Telling whose transcript a file is."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from ctxmeter.agents.known import AGENTS
from ctxmeter.agents.transcript import Transcript
from ctxmeter.conversation import Call
from ctxmeter.errors import CtxmeterError

FORMATS = tuple(agent.transcripts for agent in AGENTS if agent.transcripts)


class NotATranscriptError(CtxmeterError):
    pass


def read_transcript(source: Path | Transcript) -> Iterator[Call]:
    """The billed calls in a file, oldest first. Pass a `Transcript` to learn of damaged lines."""
    transcript = source if isinstance(source, Transcript) else Transcript(source)
    for kind in FORMATS:
        reader = import_module(kind.reader)
        if reader.recognises(transcript):
            calls: Iterator[Call] = reader.read(transcript)
            return calls
    *titles, last = (agent.title for agent in AGENTS)
    raise NotATranscriptError(f"{transcript.path} is not a transcript of {', '.join(titles)} or {last}")
