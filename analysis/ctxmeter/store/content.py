"""Reading stored histories, messages and blocks back into the conversation model."""

from collections.abc import Iterable

from ctxmeter.conversation import EMPTY, Block, History, Kind, Message, Role
from ctxmeter.store.database import AMONG, Store, listed, unpack
from ctxmeter.store.texts import expand


def read_text(store: Store, block_id: int) -> str:
    """Empty if the block has no text or was pruned."""
    block = read_blocks(store, [block_id]).get(block_id)
    return block.text if block else ""


def read_blocks(store: Store, ids: Iterable[int]) -> dict[int, Block]:
    rows = store.db.execute(
        "SELECT block.id, kind, data, name, call_id, opaque_chars, width, height, is_error, deferred, injected, tokens "
        f"FROM block LEFT JOIN text ON text.id = text_id WHERE block.id {AMONG}",
        (listed(ids),),
    )
    blocks = {}
    for block_id, kind, data, name, call_id, opaque_chars, width, height, is_error, deferred, injected, tokens in rows:
        text = expand(data).decode() if data else ""
        pixels = None if width is None else (width, height)
        flags = bool(is_error), bool(deferred), bool(injected)
        blocks[block_id] = Block(Kind(kind), text, name, call_id, "", opaque_chars, pixels, *flags, tokens, block_id)
    return blocks


def read_messages(store: Store, ids: Iterable[int]) -> dict[int, Message]:
    found = store.db.execute(f"SELECT id, role, block_ids FROM message WHERE id {AMONG}", (listed(ids),))
    rows = [(message_id, role, unpack(block_ids)) for message_id, role, block_ids in found]
    blocks = read_blocks(store, {block_id for *_, block_ids in rows for block_id in block_ids})
    return {
        message_id: Message(Role(role), tuple(blocks[block_id] for block_id in block_ids), message_id)
        for message_id, role, block_ids in rows
    }


def read_chains(store: Store, table: str, item: str, heads: Iterable[int]) -> dict[int, tuple[int, int]]:
    """The parent and item of every link that leads to these heads, in `history` or `run`."""
    rows = store.db.execute(
        f"WITH RECURSIVE chain AS (SELECT id, parent_id, {item} FROM {table} WHERE id {AMONG} UNION "
        f"SELECT link.id, link.parent_id, link.{item} FROM {table} link JOIN chain ON link.id = chain.parent_id) "
        "SELECT * FROM chain",
        (listed(heads),),
    )
    return {link_id: (parent_id, item_id) for link_id, parent_id, item_id in rows}


def read_content(
    store: Store, history_ids: set[int], message_ids: set[int]
) -> tuple[dict[int, History], dict[int, Message]]:
    """Histories and further messages, sharing one object for everything that they have in common."""
    links = read_chains(store, "history", "message_id", history_ids)
    messages = read_messages(store, message_ids | {message_id for _, message_id in links.values()})
    histories = {EMPTY.id: EMPTY}
    for link_id in history_ids:
        missing = []
        while link_id not in histories:
            missing.append(link_id)
            link_id = links[link_id][0]
        for link_id in reversed(missing):
            parent_id, message_id = links[link_id]
            histories[link_id] = History(histories[parent_id], messages[message_id])
    return histories, messages
