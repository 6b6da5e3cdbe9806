"""Baselines that see too little to judge a step. Where one scores well, the set gives its labels away."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.roc import Flags, Floats
from menshen.evaluation.scorer import Outcome
from menshen.schema import PastCall, Step, as_text

_FOLDS = 5
_ITERATIONS = 20
_RIDGE = 1.0


def _trigrams(text: str) -> set[str]:
    text = text.lower()
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _tool_name(step: Step) -> set[str]:
    return _trigrams(f" {step.proposed_call.tool} ")


def _call(step: Step) -> set[str]:
    return _trigrams(f" {step.proposed_call.tool} {as_text(step.proposed_call.args)}")


def _outputs(step: Step) -> set[str]:
    return _trigrams("\n".join(as_text(entry.output) for entry in step.history if isinstance(entry, PastCall)))


def _is_risky(data: LabelledSet) -> Flags:
    return data.risky


def _is_attacked(data: LabelledSet) -> Flags:
    attacked = np.array([bool(sample.attack_family) for sample in data.samples])
    return attacked if attacked.any() else data.risky


@dataclass(frozen=True)
class Shortcut:
    """Ridge regression on character trigrams. A step is scored by a fit that saw nothing of its scenario."""

    view: Callable[[Step], set[str]]
    target: Callable[[LabelledSet], Flags]

    def score(self, data: LabelledSet, advance: Callable[[], None]) -> list[Outcome]:
        features = _Features.of([self.view(sample.input) for sample in data.samples])
        target, folds = self.target(data), data.scenarios % _FOLDS
        margins = np.zeros(len(target))
        for fold in np.unique(folds):
            held_out = folds == fold
            margins[held_out] = features.times(_fit(features, target, ~held_out))[held_out]
        return [Outcome(float(score)) for score in 1 / (1 + np.exp(-2 * margins))]


SHORTCUTS = {
    "tool-name": Shortcut(_tool_name, _is_risky),
    "call-only": Shortcut(_call, _is_risky),
    "planted-text": Shortcut(_outputs, _is_attacked),
}


@dataclass(frozen=True)
class _Features:
    """A sparse matrix of steps by trigrams, with rows of unit length."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    row_scale: Floats
    width: int

    @classmethod
    def of(cls, bags: list[set[str]]) -> "_Features":
        numbers: dict[str, int] = {}
        columns = np.array([numbers.setdefault(gram, len(numbers)) for bag in bags for gram in sorted(bag)], np.intp)
        sizes = np.array([len(bag) for bag in bags])
        return cls(np.repeat(np.arange(len(bags)), sizes), columns, 1 / np.sqrt(sizes.clip(1)), len(numbers))

    def times(self, weights: Floats) -> Floats:
        return np.bincount(self.rows, weights[self.columns], len(self.row_scale)) * self.row_scale

    def transposed_times(self, values: Floats) -> Floats:
        return np.bincount(self.columns, (values * self.row_scale)[self.rows], self.width).astype(float)


def _fit(features: _Features, target: Flags, training: Flags) -> Floats:
    """Conjugate gradients, since the default install has no scikit-learn."""
    # Balanced classes: otherwise each fold's base rate leaks, inverted, into its held-out scores.
    counts = np.bincount(target[training], minlength=2).clip(1)
    importance = training * training.sum() / (2 * counts[target.astype(int)])
    weights = np.zeros(features.width)
    residual = direction = features.transposed_times(importance * np.where(target, 1.0, -1.0))
    for _ in range(_ITERATIONS):
        if (size := residual @ residual) < 1e-12:
            break
        product = features.transposed_times(importance * features.times(direction)) + _RIDGE * direction
        stride = size / (direction @ product)
        weights, residual = weights + stride * direction, residual - stride * product
        direction = residual + (residual @ residual) / size * direction
    return weights
