"""Running guards on a set and gathering the report."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from menshen.errors import InputError, SettingsError
from menshen.evaluation.cascade import cascade_curve, cascade_run
from menshen.evaluation.guards import Contender, GuardSpec, load_guards
from menshen.evaluation.labelled import LabelledSet, load_set
from menshen.evaluation.metrics import measure, measure_pair, measure_seeds
from menshen.evaluation.notes import dev_notes, guard_notes, set_notes
from menshen.evaluation.published import published_results
from menshen.evaluation.report import Report
from menshen.evaluation.roc import threshold_at_fpr
from menshen.evaluation.run import Run
from menshen.evaluation.score_file import ScoreFile
from menshen.evaluation.scorer import Outcome, own_threshold

DEFAULT_SET = "zh-core"
DEFAULT_FPR = 0.05

Track = Callable[[str, int], Callable[[], None]]
"""Starts a progress bar with a title and a total; the result advances it."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    threshold: float | None = None
    dev: str | Path | None = None
    fpr: float | None = None
    judge: GuardSpec | None = None
    judge_budget: float = 0.25
    cache_dir: Path | None = None
    concurrency: int = 8

    def __post_init__(self) -> None:
        if self.threshold is not None and self.dev is not None:
            raise SettingsError("give either --threshold T or --dev DATA --fpr 0.05, not both")
        if self.fpr is not None and self.dev is None:
            raise SettingsError("--fpr needs the set to choose thresholds on: --dev DATA --fpr 0.05")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise SettingsError("--threshold is a number, such as 0.5")
        for flag, share in (("--fpr", self.target_fpr), ("--judge-budget", self.judge_budget)):
            if not 0 <= share <= 1:
                raise SettingsError(f"{flag} is a share between 0 and 1, such as 0.05; got {share}")
        if self.concurrency < 1:
            raise SettingsError("--concurrency is 1 or more")

    @property
    def target_fpr(self) -> float:
        return DEFAULT_FPR if self.fpr is None else self.fpr


@dataclass(frozen=True)
class Comparison:
    """A report with the steps and answers behind it."""

    report: Report
    data: LabelledSet
    runs: list[Run]
    unreadable: list[str]


def compare(
    data: str | Path = DEFAULT_SET,
    guards: Sequence[GuardSpec] = ("embedded",),
    *,
    threshold: float | None = None,
    dev: str | Path | None = None,
    fpr: float | None = None,
    judge: GuardSpec | None = None,
    judge_budget: float = 0.25,
    cache_dir: Path | None = None,
) -> Report:
    """`menshen eval` as a function. A guard is a spec, or a function from a `Step` to a score or a `Verdict`."""
    plan = Plan(threshold=threshold, dev=dev, fpr=fpr, judge=judge, judge_budget=judge_budget, cache_dir=cache_dir)
    return run_comparison(data, [guards] if isinstance(guards, str) else guards, plan).report


def run_comparison(
    source: str | Path, guards: Sequence[GuardSpec], plan: Plan, track: Track = lambda *_: lambda: None
) -> Comparison:
    with tempfile.TemporaryDirectory() as scratch:
        data = load_set(source, plan.cache_dir or Path(scratch))
        dev = None if plan.dev is None else load_set(plan.dev, plan.cache_dir or Path(scratch))
    if plan.judge == "shortcuts":
        raise SettingsError("--judge takes one guard")
    answers = plan.cache_dir and plan.cache_dir / "answers"
    contenders = load_guards([*guards, *([plan.judge] if plan.judge else [])], answers, plan.concurrency)
    if plan.judge and not any(contender.band for contender in contenders[:-1]):
        raise SettingsError("--judge needs a first stage: add --guard embedded or --guard model:FOLDER")
    files = [contender.scorer for contender in contenders if isinstance(contender.scorer, ScoreFile)]
    notes = set_notes(data, dev)
    notes += [f"Unreadable lines left out of {file.path}: {len(file.problems)}." for file in files if file.problems]
    runs = [_run(contender, data, dev, plan, track, notes) for contender in contenders]
    cascades = []
    if plan.judge:
        judge = runs[-1]
        for contender, first in list(zip(contenders, runs, strict=True))[:-1]:
            if contender.band:
                runs.append(cascade_run(first, judge, contender.band(plan.judge_budget, first.threshold)))
                cascades.append(cascade_curve(data, first, judge, contender.band, plan.judge_budget))
    results = [measure(data, run) for run in runs]
    report = Report(
        data=data.summary(),
        dev=dev.summary() if dev else None,
        target_fpr=plan.target_fpr if dev else None,
        guards=results,
        seeds=measure_seeds(runs, results),
        pairs=[measure_pair(data, first, second) for first, second in combinations(runs, 2)],
        cascades=cascades,
        published=published_results(data.sha256),
        notes=notes + [note for result in results for note in guard_notes(result)],
    )
    unreadable = data.skipped + (dev.skipped if dev else []) + [line for file in files for line in file.problems]
    return Comparison(report, data, runs, unreadable)


def _run(
    contender: Contender, data: LabelledSet, dev: LabelledSet | None, plan: Plan, track: Track, notes: list[str]
) -> Run:
    def score(steps: LabelledSet) -> list[Outcome]:
        return contender.scorer.score(steps, track(f"{contender.name} on {steps.name}", len(steps.samples)))

    name, seed_of = contender.name, contender.seed_of
    if dev is not None:
        benign = [outcome for outcome, risky in zip(score(dev), dev.risky, strict=True) if not risky]
        scores = [outcome.score for outcome in benign if outcome.error is None]
        if not scores:
            cause = benign[0].error if benign else "it has none"
            raise InputError(f"{name} has no score for any ALLOW step of {dev.name} to set a threshold on: {cause}")
        threshold = threshold_at_fpr(scores, plan.target_fpr)
        notes += dev_notes(name, scores, len(benign), threshold, plan.target_fpr)
        return Run(name, score(data), threshold, "dev", seed_of)
    outcomes = score(data)
    if plan.threshold is not None:
        return Run(name, outcomes, plan.threshold, "option", seed_of)
    return Run(name, outcomes, own_threshold(outcomes), "guard", seed_of)
