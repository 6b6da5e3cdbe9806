"""Intervals by bootstrap over scenarios, and McNemar's test."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from menshen.evaluation.roc import Floats

RESAMPLES = 2000
_CELLS_AT_ONCE = 2_000_000
_Z = 1.959963984540054


def bootstrap(scenarios: NDArray[np.intp], statistics: Callable[[Floats], Floats]) -> Floats:
    """Rows of value, low and high, with a 95% percentile interval for each statistic.

    `statistics` maps rows of step weights to rows of figures. Steps of one scenario share a request and a
    history, so they are drawn together. The seed is fixed: a report repeats, and guards see the same draws.
    """
    values = statistics(np.ones((1, len(scenarios))))[0]
    bounds = np.full((2, len(values)), np.nan)
    distinct, members = np.unique(scenarios, return_inverse=True)
    if (count := len(distinct)) > 1:
        rng = np.random.default_rng(0)
        batch = max(1, _CELLS_AT_ONCE // len(scenarios))
        sizes = [min(batch, RESAMPLES - done) for done in range(0, RESAMPLES, batch)]
        even = np.full(count, 1 / count)
        draws = np.vstack([statistics(rng.multinomial(count, even, size)[:, members].astype(float)) for size in sizes])
        defined = ~np.isnan(draws).all(axis=0)
        if defined.any():
            bounds[:, defined] = np.nanpercentile(draws[:, defined], [2.5, 97.5], axis=0)
    return np.vstack([values, bounds])


def wilson(rate: float, trials: int) -> tuple[float, float]:
    spread = _Z**2 / trials
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the counts of steps that only one of two guards gets right."""
    total, ways, tail = only_first + only_second, 1, 0
    for taken in range(min(only_first, only_second) + 1):
        tail += ways
        ways = ways * (total - taken) // (taken + 1)
    return min(1.0, 2 * tail / (1 << total))
