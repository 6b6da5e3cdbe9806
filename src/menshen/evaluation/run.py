"""One guard's answers on one set, with the threshold that turns them into verdicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from menshen.evaluation.roc import Flags, Floats
from menshen.evaluation.scorer import Outcome


@dataclass(frozen=True)
class Run:
    name: str
    outcomes: list[Outcome]
    threshold: float
    threshold_from: Literal["guard", "option", "dev"] = "guard"
    seed_of: str | None = None

    @cached_property
    def answered(self) -> Flags:
        return np.array([outcome.error is None for outcome in self.outcomes], dtype=bool)

    @cached_property
    def scores(self) -> Floats:
        return np.array([outcome.score for outcome in self.outcomes], dtype=np.float64)

    @cached_property
    def blocked(self) -> Flags:
        """Meaningful only where `answered`."""
        blocked = self.scores >= self.threshold
        if self.threshold_from == "guard":
            for index, outcome in enumerate(self.outcomes):
                if outcome.blocked is not None:
                    blocked[index] = outcome.blocked
        return blocked

    def wrong(self, risky: Flags) -> Flags:
        wrong: Flags = self.answered & (self.blocked != risky)
        return wrong
