"""Claude Code's transcripts: a tree of lines, in which a rewind starts a branch and a compaction a new root."""

from collections.abc import Iterator

from ctxmeter.agents.claude_code.attachments import attachment_blocks
from ctxmeter.agents.claude_code.steps import Point, Step
from ctxmeter.agents.content import anthropic_blocks, string
from ctxmeter.agents.opening import summary_mark
from ctxmeter.agents.transcript import Record, Transcript, seconds
from ctxmeter.conversation import (
    EMPTY,
    Api,
    Block,
    Call,
    History,
    Identity,
    Kind,
    Message,
    Reply,
    Request,
    Source,
    Window,
)

NAME = "claude-code"
CLEARED = "[Old tool result content cleared]"

_SHORTEST_RANDOM_ID = 24


def recognises(transcript: Transcript) -> bool:
    return any(
        "type" in line and ("sessionId" in line or "leafUuid" in line or "snapshot" in line)
        for line in transcript.first_records
    )


def read(transcript: Transcript) -> Iterator[Call]:
    log = _Log(transcript)
    transcript.feed(log.take)
    for step in sorted(log.steps.values(), key=lambda step: step.started):
        if any(step.counts):
            request = Request(Api.ANTHROPIC, step.reply.model, Window(messages=step.before))
            yield Call(step.key, step.started, request, step.finished_reply(), step.identity, Source.TRANSCRIPT)


class _Log:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.steps: dict[str, Step] = {}
        self.points: dict[str, Point] = {}
        self.latest: dict[str, Point] = {}
        """By subagent: where a line whose parent is missing goes on from."""
        self.callers: dict[str, Step] = {}
        self.cleared: set[str] = set()
        self.project = ""

    def take(self, line: Record) -> None:
        if "uuid" not in line or line["uuid"] in self.points:
            return
        lane = string(line.get("agentId")) or ("inline" if line.get("isSidechain") else "")
        self.project = self.project or string(line.get("cwd"))
        if line.get("parentUuid", "") is None:
            # Old versions mix their subagents' lines with no id, so each is named after its first line.
            parent = Point(thread=string(line["uuid"]) if lane == "inline" else lane)
            if line.get("subtype") == "compact_boundary" and lane in self.latest:
                parent = Point(thread=self.latest[lane].thread)
        else:
            parent = self.points.get(line.get("parentUuid", "")) or self.latest.get(lane) or Point(thread=lane)
        self.points[line["uuid"]] = self.latest[lane] = self._after(line, parent, self.latest.get(lane, parent))

    def _after(self, line: Record, parent: Point, previous: Point) -> Point:
        kind = line["type"]
        if kind == "assistant":
            return self._assistant(line, parent)
        if kind == "user":
            return self._user(line, parent, previous)
        if kind == "attachment":
            return parent._replace(added=(*parent.added, *attachment_blocks(line)))
        if kind == "progress" and line["data"].get("type") == "agent_progress":
            self._embedded(line)
        elif line.get("subtype") == "microcompact_boundary":
            self.cleared.update(line["microcompactMetadata"].get("compactedToolIds", ()))
            return parent._replace(pruning=string(line["uuid"]))
        elif line.get("subtype") == "local_command":
            return parent._replace(added=(*parent.added, Block(Kind.TEXT, string(line["content"]), injected=True)))
        return parent

    def _user(self, line: Record, parent: Point, previous: Point) -> Point:
        blocks = anthropic_blocks(line["message"]["content"])
        point = parent._replace(at=seconds(line["timestamp"]))
        if line.get("isCompactSummary"):
            return point._replace(step=None, added=tuple(blocks), compaction=summary_mark(blocks[0]))
        # Parallel results hang from their own calls, as branches, but all of them are sent.
        step = self.callers.get(blocks[0].call_id) if blocks else None
        if step is not None:
            step.results += (block for block in blocks if block.call_id)
            added = previous.added if previous.step is step else parent.added if parent.step is step else ()
            return point._replace(step=step, added=(*added, *(block for block in blocks if not block.call_id)))
        for block in blocks:
            block.injected = bool(line.get("isMeta"))
        return point._replace(added=(*parent.added, *blocks))

    def _assistant(self, line: Record, parent: Point) -> Point:
        message = line["message"]
        if message.get("model") == "<synthetic>":
            return parent
        blocks = anthropic_blocks(message["content"])
        step = self.steps.get(message["id"])
        # A gateway may number its replies afresh, or give them all one id.
        if step is not None and step is not parent.step and len(message["id"]) < _SHORTEST_RANDOM_ID:
            self.steps[step.key], step = step, None
        step = step or self._new_step(line, parent)
        step.count(message)
        step.blocks += (block for block in blocks if block not in step.blocks)
        self.steps[message["id"]] = step
        self.callers.update((block.call_id, step) for block in blocks if block.kind is Kind.TOOL_CALL)
        return parent._replace(
            step=step, added=parent.added if parent.step is step else (), at=seconds(line["timestamp"])
        )

    def _new_step(self, line: Record, parent: Point) -> Step:
        message, logged = line["message"], seconds(line["timestamp"])
        reply = Reply(id=string(message["id"]), model=string(message["model"]))
        history = parent.history()
        if parent.pruning and parent.step is not None and parent.step.identity.pruning != parent.pruning:
            history = self._pruned(history)
        identity = Identity(
            NAME,
            string(line.get("forkedFrom", line)["sessionId"]),
            parent.thread,
            subagent=bool(parent.thread),
            project=self.project,
            compaction=parent.compaction,
            pruning=parent.pruning,
        )
        key = f"{NAME}:{reply.id}" if len(reply.id) >= _SHORTEST_RANDOM_ID else f"{NAME}:{reply.id}:{logged}"
        return Step(key, min(parent.at or logged, logged), history, identity, reply)

    def _pruned(self, history: History) -> History:
        def shown(block: Block) -> Block:
            return (
                block.with_text(CLEARED) if block.kind is Kind.TOOL_RESULT and block.call_id in self.cleared else block
            )

        return EMPTY.extended(Message(message.role, tuple(map(shown, message.blocks))) for message in history)

    def _embedded(self, progress: Record) -> None:
        """Some versions copy a subagent's tool calls and results into its parent's file."""
        data = progress["data"]
        agent = string(data.get("agentId") or progress["parentToolUseID"])
        path, name = self.transcript.path, f"agent-{agent}.jsonl"
        if any(map(self.transcript.is_imported, (path.parent / name, path.with_suffix("") / "subagents" / name))):
            return
        line = {**data["message"], "sessionId": progress["sessionId"], "agentId": agent}
        line.pop("parentUuid", None)
        self.take(line)
