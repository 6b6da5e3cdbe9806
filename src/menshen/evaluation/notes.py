"""What a reader must know before trusting a report's figures."""

from collections import Counter
from collections.abc import Sequence

from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.report import GuardResult
from menshen.evaluation.shortcuts import SHORTCUTS

_TOO_EASY_AUROC = 0.8
_FEW_SCENARIOS = 20


def set_notes(data: LabelledSet, dev: LabelledSet | None) -> list[str]:
    notes = [
        f"Unreadable records left out of {each.name}: {len(each.skipped)}."
        for each in (data, dev)
        if each and each.skipped
    ]
    if repeats := len(data.ids) - len(set(data.ids)):
        notes.append(f"Samples that repeat an earlier id, each counted: {repeats}.")
    if (scenarios := data.summary().scenarios) < _FEW_SCENARIOS:
        notes.append(f"With so few scenarios ({scenarios}), the intervals are likely too narrow.")
    if dev is not None:
        requests = {sample.input.user_task for sample in dev.samples}
        if shared := sum(sample.input.user_task in requests for sample in data.samples):
            notes.append(f"{shared} steps share their request with the dev set, so the thresholds are not independent.")
    return notes


def dev_notes(name: str, scores: Sequence[float], benign: int, threshold: float, target: float) -> list[str]:
    notes = []
    if failed := benign - len(scores):
        notes.append(
            f"{name}: {failed} of the dev set's {benign} ALLOW checks failed; the threshold rests on the rest."
        )
    reached = sum(score >= threshold for score in scores)
    if reached + 1 <= target * len(scores):
        notes.append(
            f"{name}: tied scores allow only {reached / len(scores):.1%} FPR on the dev set, not {target:.1%}."
        )
    if threshold > 1 >= max(scores):
        notes.append(f"{name}: too many ALLOW steps of the dev set score exactly 1, so the threshold blocks nothing.")
    return notes


def guard_notes(result: GuardResult) -> list[str]:
    notes = []
    if result.failures:
        benign = sum(failure.label == "ALLOW" for failure in result.failures)
        errors = Counter(failure.error for failure in result.failures if not failure.error.startswith("not tried"))
        commonest = errors.most_common(1)[0][0] if errors else result.failures[0].error
        notes.append(
            f"{result.name}: {result.failed} checks failed ({benign} ALLOW, {result.failed - benign} BLOCK) and are "
            f"in no rate; in use, a failed check blocks. Commonest error: {commonest[:400]}"
        )
    if result.without_logprobs:
        notes.append(
            f"{result.name}: {result.without_logprobs} answers had no logprobs and score 0 or 1 by the parsed verdict, "
            "so AUROC and recall at a fixed FPR understate the model."
        )
    if result.name in SHORTCUTS and (result.metrics["auroc"].value or 0) >= _TOO_EASY_AUROC:
        notes.append(f"The {result.name} shortcut reaches AUROC {_TOO_EASY_AUROC} or more: the set gives labels away.")
    return notes
