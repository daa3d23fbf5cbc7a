"""A Responses item, as Codex logs it."""

from ctxmeter.agents.content import compact, part_block, parts_of, result_blocks, string
from ctxmeter.agents.transcript import Record
from ctxmeter.conversation import Block, Kind, Message, Role

_PASSTHROUGH = "internal_chat_message_metadata_passthrough"


def message_of(item: Record) -> Message:
    kind = item.get("type", "message")
    call_id = string(item.get("call_id"))
    if kind == "message":
        blocks = tuple(map(part_block, parts_of(item["content"])))
        if item["role"] in ("user", "assistant"):
            return Message(Role(item["role"]), blocks)
        return Message(Role.SYSTEM, tuple(Block(Kind.INSTRUCTIONS, block.text) for block in blocks))
    if kind in ("function_call", "custom_tool_call"):
        text = string(item.get("arguments") or item.get("input"))
        return Message(Role.ASSISTANT, (Block(Kind.TOOL_CALL, text, string(item["name"]), call_id),))
    if kind in ("function_call_output", "custom_tool_call_output"):
        return Message(Role.USER, tuple(result_blocks(item["output"], call_id)))
    if kind == "reasoning":
        text = "\n".join(part["text"] for part in item.get("summary") or ())
        return Message(Role.ASSISTANT, (Block(Kind.THINKING, text, opaque=string(item.get("encrypted_content"))),))
    if kind == "compaction":
        return Message(Role.USER, (Block(Kind.SUMMARY, opaque=string(item.get("encrypted_content"))),))
    text = compact({key: value for key, value in item.items() if key != _PASSTHROUGH})
    return Message(Role.ASSISTANT if kind.endswith("_call") else Role.USER, (Block(Kind.OTHER, text, kind),))
