"""The extension point for judges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from menshen.schema import Finding, RiskSource, Step


@dataclass(frozen=True)
class Judgment:
    score: float
    """From 0 to 1; 0.5 and above means BLOCK."""
    risk_source: RiskSource | None = None
    reason: str | None = None
    from_logprobs: bool = True
    """False when the score is only a parsed verdict, 0 or 1."""
    cached: bool = False


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    def judge(self, step: Step, evidence: Sequence[Finding] = ()) -> Judgment:
        """Score one step, or raise `ServiceError`. Called from several threads at once."""
        ...
