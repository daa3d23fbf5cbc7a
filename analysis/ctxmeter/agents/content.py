"""Content as transcripts spell it, as blocks."""

import base64
import io
from typing import Any

from msgspec import json

from ctxmeter.agents.transcript import Record
from ctxmeter.conversation import Block, Kind


def string(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise TypeError(f"expected text, got {type(value).__name__}")


def compact(value: object) -> str:
    return json.encode(value).decode()


def parts_of(content: Any) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def image_block(data: str, call_id: str = "") -> Block:
    from PIL import Image  # slow to import, and most sessions have no image

    try:
        pixels = Image.open(io.BytesIO(base64.b64decode(data.rpartition(",")[2]))).size
    except (OSError, ValueError, Image.DecompressionBombError):
        pixels = None
    return Block(Kind.IMAGE, call_id=call_id, opaque=data, pixels=pixels)


def part_block(part: Record, call_id: str = "") -> Block:
    kind = part["type"]
    if kind in ("text", "input_text", "output_text"):
        return Block(Kind.TEXT, string(part["text"]))
    if kind in ("image", "input_image"):
        return image_block(string(part.get("source", part).get("data") or part.get("image_url")), call_id)
    return Block(Kind.OTHER, compact(part), string(kind), call_id)


def result_blocks(content: Any, call_id: str, is_error: bool = False) -> list[Block]:
    blocks = [part_block(part, call_id) for part in parts_of(content)]
    text = "\n".join(block.text for block in blocks if block.kind is not Kind.IMAGE)
    result = Block(Kind.TOOL_RESULT, text, call_id=string(call_id), is_error=is_error)
    return [result, *(block for block in blocks if block.kind is Kind.IMAGE)]


def anthropic_blocks(content: Any) -> list[Block]:
    blocks = []
    for part in parts_of(content):
        kind = part["type"]
        if kind == "tool_result":
            blocks += result_blocks(part.get("content"), part["tool_use_id"], bool(part.get("is_error")))
        elif kind == "tool_use":
            blocks.append(Block(Kind.TOOL_CALL, compact(part["input"]), string(part["name"]), string(part["id"])))
        elif kind in ("thinking", "redacted_thinking"):
            opaque = string(part.get("signature") or part.get("data"))
            blocks.append(Block(Kind.THINKING, string(part.get("thinking")), opaque=opaque))
        else:
            blocks.append(part_block(part))
    return blocks
