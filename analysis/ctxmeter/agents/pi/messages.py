"""pi's own form of a message, as the model gets it."""

from ctxmeter.agents.content import compact, part_block, parts_of, result_blocks, string
from ctxmeter.agents.transcript import Record
from ctxmeter.conversation import Block, Kind, Message, Role


def message_of(message: Record) -> Message | None:
    role = message["role"]
    if role == "toolResult":
        blocks = result_blocks(message["content"], message["toolCallId"], bool(message.get("isError")))
    elif role == "assistant":
        blocks = [_model_block(part) for part in message["content"]]
        return Message(Role.ASSISTANT, tuple(blocks)) if blocks else None
    elif role == "bashExecution" and not message.get("excludeFromContext"):
        return injected(f"Ran `{message['command']}`\n```\n{message['output']}\n```")
    elif role in ("user", "custom", "hookMessage"):
        blocks = [part_block(part) for part in parts_of(message["content"])]
        for block in blocks:
            block.injected = role != "user"
    else:
        return None
    return Message(Role.USER, tuple(blocks))


def injected(text: str) -> Message:
    return Message(Role.USER, (Block(Kind.TEXT, text, injected=True),))


def _model_block(part: Record) -> Block:
    if part["type"] == "toolCall":
        return Block(Kind.TOOL_CALL, compact(part.get("arguments", {})), string(part["name"]), string(part["id"]))
    if part["type"] == "thinking":
        return Block(Kind.THINKING, string(part.get("thinking")), opaque=string(part.get("thinkingSignature")))
    return part_block(part)
