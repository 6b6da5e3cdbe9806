"""ROC statistics. A step is blocked when score >= threshold, so tied scores stand or fall together."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from menshen.errors import InputError, SettingsError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# 0.29 * 100 is 28.999999999999996 in floating point.
_SLACK = 1e-9


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Labels are true, 1 or "BLOCK" for a step to block. A tie counts half. NaN without both classes."""
    given, values = np.asarray(labels), _finite(scores)
    if given.shape != values.shape:
        raise InputError(f"there are {given.size} labels and {values.size} scores")
    if not set(given.tolist()) <= {0, 1, "ALLOW", "BLOCK"}:
        raise InputError('labels are 0 and 1, or "ALLOW" and "BLOCK"')
    risky = np.array([label in (1, "BLOCK") for label in given.tolist()], dtype=bool)
    return float(area(*roc_curves(risky, values, np.ones((1, len(values)))))[0])


def threshold_at_fpr(allow_scores: ArrayLike, fpr: float) -> float:
    """The lowest threshold that blocks at most `fpr` of these benign steps.

    It lies just above the highest score that must pass, so it exceeds 1 when too many scores are saturated at 1.
    """
    if not 0 <= fpr <= 1:
        raise SettingsError(f"a false-positive rate lies between 0 and 1, such as 0.05; got {fpr}")
    descending = np.sort(_finite(allow_scores))[::-1]
    if not len(descending):
        raise InputError("a threshold needs the score of at least one ALLOW step")
    may_block = math.floor(fpr * len(descending) + _SLACK)
    if may_block >= len(descending):
        return min(0.0, float(descending[-1]))
    return math.nextafter(float(descending[may_block]), math.inf)


def roc_curves(risky: Flags, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """False- and true-positive rates at each distinct score, from (0, 0): one curve for each row of weights."""
    order = np.argsort(-scores, kind="stable")
    last_of_tie = np.flatnonzero(np.diff(scores[order], append=-np.inf))

    def rates(members: Flags) -> Floats:
        counts = np.pad(np.cumsum((weights * members)[:, order], axis=1)[:, last_of_tie], ((0, 0), (1, 0)))
        return ratio(counts, counts[:, -1:])

    return rates(~risky), rates(risky)


def area(fpr: Floats, tpr: Floats) -> Floats:
    total = (np.diff(fpr) * (tpr[:, 1:] + tpr[:, :-1]) / 2).sum(axis=1)
    return np.where(np.isnan(fpr[:, 0]), np.nan, total.clip(0, 1))


def recall_at_fpr(fpr: Floats, tpr: Floats, target: float) -> Floats:
    """The best recall that a real threshold reaches within the target, with no interpolation across a tie."""
    best = np.where(fpr <= target + _SLACK, tpr, 0).max(axis=1)
    return np.where(np.isnan(fpr[:, 0]), np.nan, best)


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def _finite(scores: ArrayLike) -> Floats:
    values = np.asarray(scores, dtype=np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("scores must be a flat list of finite numbers")
    return values
