"""Replaying the cascade from two runs: the embedded model's, and the judge's on every step."""

import math
from dataclasses import replace

from menshen.evaluation.guards import Band
from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.report import Cascade, CascadePoint
from menshen.evaluation.roc import Flags
from menshen.evaluation.run import Run
from menshen.evaluation.scorer import Outcome

_BUDGETS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1.0)


def _escalated(first: Run, band: tuple[float, float]) -> Flags:
    rules = [outcome.by_rule for outcome in first.outcomes]
    escalated: Flags = (band[0] <= first.scores) & (first.scores < band[1]) & [not rule for rule in rules]
    return escalated


def cascade_run(first: Run, judge: Run, band: tuple[float, float]) -> Run:
    """The judge decides inside the band, and its score is spread over the band, exactly as `Guard` does."""
    threshold = first.threshold
    low, high = max(band[0], 0.0), max(min(band[1], 1.0), threshold)

    def merged(own: Outcome, judged: Outcome) -> Outcome:
        if judged.error is not None:
            return judged
        if not 0 <= judged.score <= 1:
            return Outcome(error=f"the judge's score, {judged.score}, is not between 0 and 1")
        if blocked := judged.score >= 0.5:
            score = threshold + (high - threshold) * (2 * judged.score - 1)
        else:
            score = min(low + (threshold - low) * 2 * judged.score, math.nextafter(threshold, 0))
        timed = own.latency_ms is not None and judged.latency_ms is not None
        latency = (own.latency_ms or 0) + (judged.latency_ms or 0) if timed else None
        return replace(judged, score=score, blocked=blocked, evidence=own.evidence, latency_ms=latency)

    steps = zip(first.outcomes, judge.outcomes, _escalated(first, band), strict=True)
    outcomes = [merged(own, judged) if escalate else own for own, judged, escalate in steps]
    if any(outcome.latency_ms is None and outcome.error is None for outcome in outcomes):
        # Timing only the steps that skipped a cached judge would flatter the cascade.
        outcomes = [replace(outcome, latency_ms=None) for outcome in outcomes]
    seed_of = first.seed_of and f"{first.seed_of} + {judge.name}"
    return replace(first, name=f"{first.name} + {judge.name}", outcomes=outcomes, seed_of=seed_of)


def cascade_curve(data: LabelledSet, first: Run, judge: Run, band_at: Band, budget: float) -> Cascade:
    points = []
    for share in sorted({*_BUDGETS, budget}):
        band = band_at(share, first.threshold)
        run = cascade_run(first, judge, band)
        benign, risky = run.blocked[run.answered & ~data.risky], run.blocked[run.answered & data.risky]
        points.append(
            CascadePoint(
                budget=share,
                escalated=float(_escalated(first, band).mean()),
                false_blocks=int(benign.sum()),
                misses=int((~risky).sum()),
                failed=int((~run.answered).sum()),
                fpr=float(benign.mean()) if len(benign) else None,
                recall=float(risky.mean()) if len(risky) else None,
            )
        )
    return Cascade(guard=first.name, judge=judge.name, budget=budget, points=points)
