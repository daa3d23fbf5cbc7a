"""Intervals that hold however often one looks.

Each figure is a ratio of two sums over sessions, such as dollars over turns, so it is a mean and never a median or a
mean of logarithms. Its standard error is multiplied by the boundary of the mixture sequential t-test (Lai, 1976).
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

ALPHA = 0.05
FEWEST_SESSIONS = 10
"""In each arm. Fewer say too little about the spread."""
MIXTURE_SESSIONS = 10
"""In each arm. Against those for a single look, intervals are tightest at about eight times as many."""
MOST_SESSIONS = 10**8

type Sample = Sequence[tuple[float, float]]
"""Each session's amount, and what it is counted per."""
type Interval = tuple[float, float] | tuple[None, None]

UNBOUNDED = (None, None)


class Estimate(NamedTuple):
    sessions: int
    value: float
    error: float
    """The standard error."""
    seen_error: float
    """The same without the allowance for an unseen session, which fades as sessions are added."""


def estimates(samples: Sequence[Sample]) -> list[Estimate | None]:
    """One for each arm; None where there is nothing to count per.

    A sample of heavy-tailed amounts usually lacks its rare large ones, and so looks steadier than it is. Each arm's
    spread therefore allows for one session more, as far out as the furthest in any arm.
    """
    units = [sum(per for _, per in sample) for sample in samples]
    totals = [sum(amount for amount, _ in sample) for sample in samples]
    values = [total / unit if unit else 0.0 for total, unit in zip(totals, units, strict=True)]
    residuals = [[amount - value * per for amount, per in each] for each, value in zip(samples, values, strict=True)]
    mean_amount = sum(totals) / max(sum(map(len, samples)), 1)
    unseen = max([mean_amount, *(abs(residual) for arm in residuals for residual in arm)]) or 1.0
    return [
        Estimate(len(arm), value, math.hypot(unseen, *arm) / unit, math.hypot(*arm) / unit) if unit else None
        for arm, value, unit in zip(residuals, values, units, strict=True)
    ]


def boundary(sessions: int, arms: int, alpha: float) -> float:
    """How many standard errors a t statistic passes, at any time, with a chance of at most `alpha`."""
    freedom = arms * (sessions - 1)
    shrinkage = MIXTURE_SESSIONS / (MIXTURE_SESSIONS + sessions)
    level = (alpha**2 * shrinkage) ** (1 / (freedom + 1))
    return math.sqrt(freedom * (1 - level) / (level - shrinkage)) if level > shrinkage else math.inf


def _reach(alpha: float, *arms: Estimate) -> float:
    fewest = min(arm.sessions for arm in arms)
    return boundary(fewest, len(arms), alpha) if fewest >= FEWEST_SESSIONS else math.inf


def _around(value: float, radius: float) -> Interval:
    return (value - radius, value + radius) if math.isfinite(radius) else UNBOUNDED


def of_value(arm: Estimate, alpha: float) -> Interval:
    return _around(arm.value, _reach(alpha, arm) * arm.error)


def of_difference(baseline: Estimate, arm: Estimate, alpha: float) -> Interval:
    return _around(arm.value - baseline.value, _reach(alpha, baseline, arm) * math.hypot(baseline.error, arm.error))


def of_change(baseline: Estimate, arm: Estimate, alpha: float) -> tuple[float | None, float | None]:
    """Of the arm's value over the baseline's, less one, by Fieller's method.

    It leaves out zero exactly when `of_difference` does. It has no upper end while the baseline could be zero.
    """
    reach = _reach(alpha, baseline, arm)
    if math.isinf(reach) or not baseline.value:
        return UNBOUNDED
    baseline_room = baseline.value**2 - (reach * baseline.error) ** 2
    arm_room = arm.value**2 - (reach * arm.error) ** 2
    product = baseline.value * arm.value
    far_root = product + math.sqrt(max(product**2 - baseline_room * arm_room, 0))
    low = arm_room / far_root if arm_room > 0 else 0.0
    return low - 1, far_root / baseline_room - 1 if baseline_room > 0 else None


def sessions_to_show(change: float, spread: float, alpha: float) -> int:
    """How many sessions an arm show a relative `change` about half of the time.

    `spread` is the standard deviation of a session's amount over its mean.
    """

    def shows(sessions: int) -> bool:
        return boundary(sessions, 2, alpha) * spread * math.sqrt(2 / sessions) <= change

    return bisect_left(range(MOST_SESSIONS), True, lo=FEWEST_SESSIONS, key=shows)
