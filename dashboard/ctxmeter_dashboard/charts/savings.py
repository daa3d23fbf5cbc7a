"""What strategies would save, and what they would break."""

from collections.abc import Sequence

import plotly.graph_objects as go

from ctxmeter.insights.experiments.rows import Row
from ctxmeter.insights.whatif.results import StrategyResult
from ctxmeter.insights.wording import dollars, percent
from ctxmeter_dashboard import theme
from ctxmeter_dashboard.charts.base import SHARE, Spec, axis, figure, hover, label

HEIGHT = 400
ZERO: Spec = {"zeroline": True, "zerolinecolor": theme.GREY, "showgrid": True}
LABEL_WIDTH, LABEL_HEIGHT = 0.2, 0.055
"""The room that a point's name takes, as shares of the plot."""


def tokens_beside_cost(strategies: Sequence[StrategyResult]) -> go.Figure:
    names = [each.name for each in strategies]

    def bars(name: str, colour: str, shares: list[float | None]) -> Spec:
        words = {"text": [percent(share) for share in shares], "textposition": "outside", "textfont": {"size": 11}}
        look = {"marker": {"color": colour}, "orientation": "h", "constraintext": "none", "cliponaxis": False}
        tips = hover(f"{each.name}\n{name}: {percent(share)}" for each, share in zip(strategies, shares, strict=True))
        return {"type": "bar", "name": name, "x": shares, "y": names, **words, **look, **tips}

    traces = [
        bars("Tokens saved", theme.GREY, [each.nominal_saved for each in strategies]),
        bars("Cost saved", theme.GREEN, [each.cost_saved for each in strategies]),
    ]
    x, y = axis("Share of the input", SHARE, ZERO), axis(autorange="reversed")
    return figure(traces, HEIGHT, xaxis=x, yaxis=y, bargap=0.2)


def saving_against_harm(strategies: Sequence[StrategyResult], chosen: str) -> go.Figure:
    ranked = sorted(strategies, key=lambda each: each.name != chosen)
    harms, savings = [each.anchors_lost or 0 for each in ranked], [each.cost_saved or 0 for each in ranked]
    widest = max(*harms, 0.05)
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": harms,
        "y": savings,
        "text": _spaced([each.name for each in ranked], harms, savings, widest),
        "textposition": "middle right",
        "cliponaxis": False,
        "marker": {
            "size": [15 if each.name == chosen else 10 for each in ranked],
            "color": [theme.GREEN if each.name == chosen else theme.SLATE for each in ranked],
        },
        **hover(
            f"{each.name}\nSaves {dollars(each.saved_usd)} ({percent(each.cost_saved)})\n"
            f"Loses {each.anchors_lost_count:,} of {each.anchors:,} anchors"
            for each in ranked
        ),
    }
    x = axis("Edit anchors lost", SHARE, range=[-0.04 * widest, 1.25 * widest], showgrid=True)
    return figure([trace], HEIGHT, xaxis=x, yaxis=axis("Cost saved", SHARE, ZERO))


def _spaced(names: list[str], xs: list[float], ys: list[float], width: float) -> list[str]:
    """A name that would lie on an earlier one is left to the hover."""
    height = max(*ys, 0) - min(*ys, 0)
    taken: list[tuple[float, float]] = []
    shown = []
    for name, x, y in zip(names, xs, ys, strict=True):
        free = all(abs(x - u) > LABEL_WIDTH * width or abs(y - v) > LABEL_HEIGHT * height for u, v in taken)
        shown.append(name if free else "")
        taken += [(x, y)] * free
    return shown


def changes(rows: Sequence[Row]) -> go.Figure:
    """Each arm's difference from the first arm, with its interval."""
    traces = []
    for arm in dict.fromkeys(row.arm for row in rows):
        own = [row for row in rows if row.arm == arm]
        spans = [(row.change_low or 0, row.change or 0, row.change_high or 0) for row in own]
        whiskers = {"array": [high - at for _, at, high in spans], "arrayminus": [at - low for low, at, _ in spans]}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": label(arm),
                "orientation": "h",
                "x": [row.change for row in own],
                "y": [row.title for row in own],
                "marker": {"size": 10},
                "error_x": {"type": "data", "symmetric": False, **whiskers},
                **hover(f"{arm}: {percent(at)} ({percent(low)} to {percent(high)})" for low, at, high in spans),
            }
        )
    height = 100 + 30 * len(rows)
    x, y = axis("Change from the first arm", SHARE, ZERO, rangemode="tozero"), axis(autorange="reversed")
    colours = [theme.BLUE, theme.ORANGE, theme.GREEN, theme.PINK, theme.SKY, theme.RED, theme.VIOLET]
    return figure(traces, height, xaxis=x, yaxis=y, scattermode="group", showlegend=True, colorway=colours)
