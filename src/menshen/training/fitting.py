"""Fit the scorer to labelled steps. A label says only that some part of a step is at fault; fitting finds which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from menshen.evidence.vectors import Floats, Ints
from menshen.model.components import sigmoid
from menshen.model.features import LOWER_RISK, NAMES, RAISE_RISK, Features
from menshen.model.scorer import Network, Scorer, log_odds
from menshen.training.examples import Example


@dataclass(frozen=True)
class FitOptions:
    members: int = 5
    hidden: int = 32
    epochs: int = 16
    batch: int = 128
    rate: float = 0.004
    decay: float = 0.15
    vector_decay: float = 4.0
    """Word vectors could memorise the corpus's tools and keys, so they are held back harder."""
    dropout: float = 0.1


class Bags(NamedTuple):
    """The rows of many steps, for one part of `Features`."""

    rows: Floats
    starts: Ints
    counts: Ints

    @classmethod
    def of(cls, parts: Sequence[Floats]) -> "Bags":
        counts = np.array([len(part) for part in parts])
        return cls(np.concatenate(parts, dtype=np.float32), np.cumsum(counts) - counts, counts)

    def take(self, steps: Ints) -> tuple[Floats, Ints]:
        """The rows of some steps, and each row's place in `steps`."""
        counts = self.counts[steps]
        owners = np.repeat(np.arange(len(steps)), counts)
        return self.rows[np.arange(len(owners)) + (self.starts[steps] - (np.cumsum(counts) - counts))[owners]], owners


def step_log_odds(scorer: Scorer, features: Sequence[Features]) -> Floats:
    return np.array([log_odds(scorer.hazards(step)) for step in features])


def fit_scorer(
    examples: Sequence[Example],
    seed: int = 0,
    options: FitOptions | None = None,
    start: Scorer | None = None,
) -> Scorer:
    """With `start`, adapt that scorer: weights then decay towards it rather than towards zero."""
    examples = [lesson for example in examples for lesson in _lessons(example)]
    options, random = options or FitOptions(), np.random.default_rng(seed)
    bags = [Bags.of(part) for part in zip(*(example.suspects for example in examples), strict=True)]
    learners = [
        _Learner(bag.rows.shape[1], names, options, random, start[part] if start else None)
        for part, (bag, names) in enumerate(zip(bags, NAMES, strict=True))
    ]
    targets = np.array([[example.blocked] for example in examples])
    weight = np.array([[example.weight] for example in examples])
    orders = (random.permutation(len(targets)) for _ in range(options.epochs))
    batches = [batch for order in orders for batch in np.array_split(order, len(order) // options.batch + 1)]
    for done, batch in enumerate(batches):
        taken = [bag.take(batch) for bag in bags]
        hazards = [learner.forward(rows) for learner, (rows, _) in zip(learners, taken, strict=True)]
        squares = np.full((len(batch), hazards[0].shape[1]), 1e-12, np.float32)
        for part, (_, owners) in zip(hazards, taken, strict=True):
            np.add.at(squares, owners, part * part)
        hazard = np.sqrt(squares)
        slope = np.where(targets[batch], -1 / np.expm1(np.clip(hazard, 1e-3, 30)), 1) * weight[batch] / len(batch)
        for learner, part, (_, owners) in zip(learners, hazards, taken, strict=True):
            learner.update((slope / hazard)[owners] * part, options.rate * (1 - done / len(batches)))
    return Scorer(*(learner.network for learner in learners))


def _lessons(example: Example) -> list[Example]:
    """A known injection teaches twice: some span is at fault, and so is the call that it led to."""
    call, values, spans = example.suspects
    if not (example.injected and len(spans)):
        return [example]
    return [
        example._replace(suspects=Features(call[:0], values[:0], spans)),
        example._replace(suspects=Features(call, values, spans[:0]), weight=0.3 * example.weight),
    ]


class _Learner:
    """AdamW on one network, kept within the sign constraints."""

    def __init__(
        self, width: int, names: Sequence[str], options: FitOptions, random: np.random.Generator, start: Network | None
    ) -> None:
        shape = (options.members, options.hidden)
        fresh = (random.normal(0, 0.06, (width, shape[0] * shape[1])), np.zeros(shape[0] * shape[1]),
                 random.uniform(0.05, 0.3, shape), np.full(shape[0], -2.5))  # fmt: skip
        fresh[0][len(names) :] *= 0.1
        self.network = Network(*(array.astype(np.float32) for array in start or fresh))
        self._anchor = start or Network(*(np.zeros_like(array) for array in self.network))
        self._raising = [column for column, name in enumerate(names) if name in RAISE_RISK]
        self._lowering = [column for column, name in enumerate(names) if name in LOWER_RISK]
        inner_decay = np.where(np.arange(width) < len(names), options.decay, options.vector_decay)[:, None]
        self._decay: tuple[Floats | float, ...] = (inner_decay.astype(np.float32), 0.0, options.decay, 0.0)
        self._moments = [(np.zeros_like(array), np.zeros_like(array)) for array in self.network]
        self._dropout, self._random, self._steps = options.dropout, random, 0

    def forward(self, rows: Floats) -> Floats:
        self._rows = rows
        hidden = self.network.hidden(rows)
        self._kept = (self._random.random(hidden.shape, np.float32) > self._dropout) / np.float32(1 - self._dropout)
        self._hidden = hidden * self._kept
        self._logits = self.network.logits(self._hidden)
        hazards: Floats = np.logaddexp(0, self._logits)
        return hazards

    def update(self, hazard_slope: Floats, rate: float) -> None:
        network = self.network
        slope = (hazard_slope * sigmoid(self._logits)).astype(np.float32)
        inner = (slope[..., None] * network.outer * self._kept * (self._hidden != 0)).reshape(
            len(slope), network.outer.size
        )
        gradients = (self._rows.T @ inner, inner.sum(0), np.einsum("rm,rmh->mh", slope, self._hidden), slope.sum(0))
        self._steps += 1
        size = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for array, gradient, (mean, square), anchor, decay in zip(
            network, gradients, self._moments, self._anchor, self._decay, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array -= size * mean / (np.sqrt(square) + 1e-5) + rate * decay * (array - anchor)
        network.inner[self._raising] = np.maximum(network.inner[self._raising], 0)
        network.inner[self._lowering] = np.minimum(network.inner[self._lowering], 0)
        np.maximum(network.outer, 0, out=network.outer)
