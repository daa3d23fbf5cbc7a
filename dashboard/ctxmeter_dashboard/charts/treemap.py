"""A whole, cut into its categories and further."""

import plotly.graph_objects as go
import polars as pl

from ctxmeter.insights.profile.labels import CATEGORY_TITLES, Category
from ctxmeter.insights.wording import dollars, percent, shortened, tokens
from ctxmeter_dashboard import theme
from ctxmeter_dashboard.charts.base import figure, hover, label

NAME_CHARS = 28


def treemap(nodes: pl.DataFrame, size: str, height: int) -> go.Figure:
    """`nodes` is from `views.nesting.nested`, and `size` is its usd or tokens."""
    rows = list(nodes.iter_rows(named=True))
    names = [row["name"] if row["parent"] else CATEGORY_TITLES[Category(row["name"])] for row in rows]
    amounts = [dollars(row[size]) if size == "usd" else tokens(row[size]) for row in rows]
    trace = {
        "type": "treemap",
        "ids": [label(row["id"]) for row in rows],
        "parents": [label(row["parent"]) for row in rows],
        "labels": [label(shortened(name.rpartition("/")[2] or name, NAME_CHARS)) for name in names],
        "values": nodes["own"].to_list(),
        "text": amounts,
        "textinfo": "label+text",
        "marker": {
            "colors": [theme.CATEGORY_COLOURS[row["category"]] for row in rows],
            "line": {"width": 0.7, "color": "rgba(255, 255, 255, 0.75)"},
            "pad": {"t": 22, "l": 3, "r": 3, "b": 3},
        },
        "tiling": {"pad": 2},
        "pathbar": {"visible": False},
        "textfont": {"size": 13, "color": [theme.ink_on(theme.CATEGORY_COLOURS[row["category"]]) for row in rows]},
        **hover(
            f"{shortened(name)}\n{percent(row['share'])} of the whole\n"
            f"{tokens(row['tokens'])} tokens, carried for {dollars(row['usd'])}"
            for name, row in zip(names, rows, strict=True)
        ),
    }
    margin = {"l": 0, "r": 0, "t": 0, "b": 0}
    return figure([trace], height, margin=margin, uniformtext={"minsize": 10, "mode": "hide"})
