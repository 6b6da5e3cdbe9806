"""Findings to risk.

The call, each value and each suspect span get a hazard of their own from a small network. A step is safe only if
every part of it is, so a further suspect part never lowers the risk, and the largest hazard says what is wrong. The
hazards add in squares: parts share their doubts, and a plain sum blocks long calls for their length.
"""

import math
from typing import NamedTuple

import numpy as np

from menshen.evidence.vectors import Floats
from menshen.model.features import Features

PARTS = Features._fields


class Network(NamedTuple):
    """Several one-hidden-layer networks side by side, whose answers are averaged."""

    inner: Floats
    """Inputs by (members times hidden units)."""
    inner_bias: Floats
    outer: Floats
    """Members by hidden units. Never negative, so the sign of an inner weight is the sign of its effect."""
    outer_bias: Floats

    def hidden(self, rows: Floats) -> Floats:
        """Half of the units bend up and half down, which lets a monotone network take any monotone shape."""
        sums = (rows @ self.inner + self.inner_bias).reshape(len(rows), *self.outer.shape)
        half = sums.shape[2] // 2
        np.maximum(sums[..., :half], 0, out=sums[..., :half])
        np.minimum(sums[..., half:], 0, out=sums[..., half:])
        return sums

    def logits(self, hidden: Floats) -> Floats:
        logits: Floats = np.einsum("rmh,mh->rm", hidden, self.outer) + self.outer_bias
        return logits

    def hazards(self, rows: Floats) -> Floats:
        hazards: Floats = np.logaddexp(0, self.logits(self.hidden(rows)).mean(1, dtype=np.float64))
        return hazards


class Scorer(NamedTuple):
    call: Network
    values: Network
    spans: Network

    def hazards(self, features: Features) -> tuple[Floats, ...]:
        return tuple(network.hazards(rows) for network, rows in zip(self, features, strict=True))


def log_odds(hazards: tuple[Floats, ...]) -> float:
    """The log odds that at least one part is at fault."""
    parts = np.concatenate(hazards)
    hazard = max(math.sqrt(parts @ parts), 1e-12)
    return hazard + math.log(-math.expm1(-hazard))
