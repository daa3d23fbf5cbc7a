"""Parts of a window as a tree: category, then tool, then file or command."""

import polars as pl

from ctxmeter.insights.views.scope import share_of, total

LEVELS = ("category", "tool", "place")
LEAST_SHARE = 0.002


def nested(parts: pl.DataFrame, size: str) -> pl.DataFrame:
    """id, parent, name, category, tokens, usd, share, and own: the part of `size` that is in no child.

    `size` is usd or tokens. What is too small to draw stays in its parent.
    """
    parts = parts.with_columns(place=pl.when(file="").then("command").otherwise("file"))
    levels = []
    for depth, name in enumerate(LEVELS, 1):
        path = LEVELS[:depth]
        sums = parts.filter(pl.col(name) != "").group_by(path).agg(pl.col("tokens", "usd").sum())
        parent = pl.concat_str(path[:-1], separator="\n") if depth > 1 else pl.lit("")
        level = sums.select(
            "category", "tokens", "usd", id=pl.concat_str(path, separator="\n"), parent=parent, name=name
        ).with_columns(share=share_of(size, total(parts, size)))
        levels.append(level if depth == 1 else level.filter(pl.col("share") >= LEAST_SHARE))
    nodes = pl.concat(levels)
    nodes = nodes.filter(pl.col("parent").is_in([*nodes["id"], ""]))
    below = nodes.group_by(id="parent").agg(below=pl.col(size).sum())
    own = (pl.col(size) - pl.col("below").fill_null(0)).clip(0)
    return nodes.join(below, "id", "left").with_columns(own=own).drop("below").sort("id")
