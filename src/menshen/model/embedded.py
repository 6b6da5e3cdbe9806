"""The embedded model, ready to assess steps."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from menshen.errors import ModelError
from menshen.evidence.analysis import analyse
from menshen.evidence.case import Case
from menshen.evidence.outputs import OutputCache
from menshen.model.components import sigmoid
from menshen.model.features import features_of
from menshen.model.findings import findings_of
from menshen.model.folder import SHIPPED, Stored, read_folder
from menshen.model.reasons import explain
from menshen.model.scorer import log_odds
from menshen.schema import Finding, Limits, RiskSource, Step
from menshen.schema.limits import DEFAULT_LIMITS


class Assessment(NamedTuple):
    score: float
    risk_source: RiskSource
    reason: str
    """With `risk_source`, why the step would be blocked."""
    allow_reason: str
    evidence: list[Finding]


class EmbeddedModel:
    """Safe to share between threads."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.name = stored.manifest.name
        self.threshold = stored.manifest.calibration.threshold
        self.cache = OutputCache(stored.components)

    @classmethod
    def load(cls, folder: Path | str | None = None) -> Self:
        return cls(read_folder(SHIPPED if folder is None else Path(folder)))

    def band(self, budget: float = 0.25, threshold: float | None = None) -> tuple[float, float]:
        """The scores round the threshold that held a `budget` share of the calibration steps."""
        threshold = self.threshold if threshold is None else threshold
        if budget <= 0 or budget >= 1:
            return (threshold, threshold) if budget <= 0 else (0.0, float(np.nextafter(1, 2)))
        scores = self.stored.manifest.calibration.quantiles
        ranks = np.linspace(0, 1, len(scores))
        lowest = min(max(float(np.interp(threshold, scores, ranks)) - budget / 2, 0), 1 - budget)
        low, high = np.interp((lowest, lowest + budget), ranks, scores).tolist()
        return min(low, threshold), max(high, threshold)

    def assess(
        self,
        step: Step,
        *,
        trusted_tools: Collection[str] = (),
        trusted_value: Callable[[str], bool] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Assessment:
        evidence = analyse(Case(step, self.cache, trusted_tools, trusted_value, limits))
        hazards = self.stored.scorer.hazards(features_of(evidence))
        calibration = self.stored.manifest.calibration
        score = float(sigmoid(np.array(calibration.slope * log_odds(hazards) + calibration.intercept)))
        if not 0 <= score <= 1:
            raise ModelError("the model gave no number for this step")
        call, values, spans = (part.tolist() for part in hazards)
        risk_source, reason, allow_reason = explain(evidence, call[0], values, spans)
        return Assessment(score, risk_source, reason, allow_reason, findings_of(evidence, call[0], values, spans))
