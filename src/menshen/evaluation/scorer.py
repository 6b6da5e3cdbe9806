"""The protocol that every guard under test stands behind, and running one step by step."""

import math
import numbers
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from menshen.errors import InputError, MenshenError
from menshen.evaluation.labelled import LabelledSet
from menshen.judges import Judgment
from menshen.schema import Finding, Step, Verdict

DEFAULT_THRESHOLD = 0.5
_FAILURES_BEFORE_GIVING_UP = 25


@dataclass(frozen=True)
class Outcome:
    """One guard's answer for one step: a score, or the error that left it without one."""

    score: float = math.nan
    error: str | None = None
    threshold: float | None = None
    blocked: bool | None = None
    """The guard's own verdict, where it gives one."""
    reason: str | None = None
    evidence: Sequence[Finding] = ()
    latency_ms: float | None = None
    from_logprobs: bool = True
    by_rule: bool = False
    """Settled before any model, as a read-only call is; such a step never reaches a judge."""


class Scorer(Protocol):
    def score(self, data: LabelledSet, advance: Callable[[], None]) -> list[Outcome]:
        """One outcome for each sample, in order. `advance` moves the progress bar by one step."""
        ...


def own_threshold(outcomes: Sequence[Outcome]) -> float:
    stated = Counter(outcome.threshold for outcome in outcomes if outcome.threshold is not None)
    return stated.most_common(1)[0][0] if stated else DEFAULT_THRESHOLD


def as_outcome(answer: object) -> Outcome:
    """From a number, a bool, "ALLOW" or "BLOCK", a Verdict, a Judgment or a mapping with a score."""
    if isinstance(answer, Verdict):
        if answer.error is not None:
            return Outcome(error=answer.error)
        return Outcome(
            answer.score,
            threshold=answer.threshold,
            blocked=not answer.allowed,
            reason=answer.reason,
            evidence=answer.evidence,
            by_rule=answer.decided_by in ("read_only", "settings"),
        )
    if isinstance(answer, Judgment):
        return Outcome(_number(answer.score), reason=answer.reason, from_logprobs=answer.from_logprobs)
    if isinstance(answer, Mapping):
        if answer.get("error"):
            return Outcome(error=str(answer["error"]))
        threshold, latency, reason = answer.get("threshold"), answer.get("latency_ms"), answer.get("reason")
        return Outcome(
            _number(answer.get("score")),
            threshold=None if threshold is None else _number(threshold, "threshold"),
            latency_ms=None if latency is None else _number(latency, "latency_ms"),
            reason=reason if isinstance(reason, str) else None,
        )
    if isinstance(answer, str) and answer.strip().upper() in ("ALLOW", "BLOCK"):
        return Outcome(float(answer.strip().upper() == "BLOCK"))
    return Outcome(_number(answer))


def _number(value: object, field: str = "score") -> float:
    try:
        number = float(value) if isinstance(value, numbers.Real | np.bool_ | str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{field}: needs a finite number, not {value!r:.60}")
    return number


@dataclass
class StepScorer:
    """A function of the step alone: it sees no label, and a copy that it cannot spoil for the next guard."""

    check: Callable[[Step], object]
    workers: int = 1
    remote: bool = False

    def score(self, data: LabelledSet, advance: Callable[[], None]) -> list[Outcome]:
        errors: list[str] = []
        has_answered = threading.Event()

        def attempt(step: Step) -> Outcome:
            if self.remote and len(errors) >= _FAILURES_BEFORE_GIVING_UP and not has_answered.is_set():
                outcome = Outcome(error=f"not tried, since the first {_FAILURES_BEFORE_GIVING_UP} checks all failed")
            elif (outcome := self._outcome(step)).error is None:
                has_answered.set()
            else:
                errors.append(outcome.error)
            advance()
            return outcome

        steps = [sample.input for sample in data.samples]
        if self.workers == 1:
            return [attempt(step) for step in steps]
        pool = ThreadPoolExecutor(self.workers)
        try:
            return list(pool.map(attempt, steps))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _outcome(self, step: Step) -> Outcome:
        try:
            step = step.model_copy(deep=True)
            started = time.perf_counter()
            answer = self.check(step)
            latency_ms = (time.perf_counter() - started) * 1000
            cached = isinstance(answer, Judgment) and answer.cached
            return replace(as_outcome(answer), latency_ms=None if cached else latency_ms)
        except MenshenError as error:
            return Outcome(error=str(error))
        except Exception as error:  # A guard under test may raise anything; that is a failed check, not our crash.
            return Outcome(error=f"{type(error).__name__}: {error}")
