"""Turn a scorer's log odds into probabilities, and set the threshold at a rate of false blocks."""

from collections.abc import Sequence

import numpy as np

from menshen.errors import InputError
from menshen.evaluation import threshold_at_fpr
from menshen.evidence.vectors import Floats
from menshen.model.components import sigmoid
from menshen.model.folder import Calibration, Stored
from menshen.schema import Sample
from menshen.training.examples import examples_of
from menshen.training.fitting import step_log_odds

_FEWEST_OF_EACH = 30
_QUANTILES = 101


def log_odds_of(model: Stored, samples: Sequence[Sample]) -> Floats:
    return step_log_odds(
        model.scorer, [example.features for example in examples_of(samples, model.components, np.float32)]
    )


def calibrate(model: Stored, samples: Sequence[Sample], fpr: float) -> Stored:
    """With few steps of either label, as in most logs, the scale stays and only the threshold moves."""
    blocked = np.array([sample.label == "BLOCK" for sample in samples], bool)
    if blocked.all():
        raise InputError("calibration needs ALLOW steps, and the data has none")
    odds, old = log_odds_of(model, samples), model.manifest.calibration
    enough = min(blocked.sum(), (~blocked).sum()) >= _FEWEST_OF_EACH
    slope, intercept = _platt(odds, blocked.astype(float)) if enough else (old.slope, old.intercept)
    scores = sigmoid(slope * odds + intercept)
    # A little above the last step that must pass, so that another machine's rounding cannot block it.
    threshold = min(threshold_at_fpr(scores[~blocked], fpr) + 1e-5, 1.0)
    calibration = Calibration(
        slope=slope,
        intercept=intercept,
        threshold=threshold,
        target_fpr=fpr,
        allow_steps=int((~blocked).sum()),
        block_steps=int(blocked.sum()),
        quantiles=np.quantile(scores, np.linspace(0, 1, _QUANTILES)).round(6).tolist(),
    )
    return model._replace(manifest=model.manifest.model_copy(update={"calibration": calibration}))


def _platt(odds: Floats, blocked: Floats) -> tuple[float, float]:
    """Newton's method, with a weak pull towards no change that keeps separable data from diverging."""
    inputs, unchanged = np.column_stack((odds, np.ones(len(odds)))), np.array([1.0, 0.0])
    weights = np.zeros(2)
    for _ in range(40):
        scores = sigmoid(inputs @ weights)
        curvature = inputs.T * (scores * (1 - scores)) @ inputs + 2 * np.eye(2)
        weights -= np.linalg.solve(curvature, inputs.T @ (scores - blocked) + 2 * (weights - unchanged))
    return max(float(weights[0]), 0.05), float(weights[1])
