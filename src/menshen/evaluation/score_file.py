"""A guard that ran elsewhere: JSON Lines of {id, score}, joined to the samples by id."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from menshen.errors import InputError
from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.scorer import Outcome, as_outcome
from menshen.schema import Step, read_records


class ScoreFile:
    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.problems: list[str] = []
        """Lines that belong to no step, since they have no readable id."""
        self._outcomes: dict[str, Outcome] = {}
        self._joined: dict[str, Step] = {}
        lines: dict[str, int] = {}
        for record in read_records(path):
            place, given = record.where, (record.data or {}).get("id")
            if not isinstance(given, str | int):
                self.problems.append(f"{place}: {record.error or 'id: needs a string or an integer'}")
                continue
            try:
                outcome = as_outcome(record.data)
            except InputError as error:
                outcome = Outcome(error=f"{place}: {error}")
            known = self._outcomes.setdefault(key := str(given), outcome)
            if replace(known, latency_ms=None) != replace(outcome, latency_ms=None):
                raise InputError(f"{place}: id: {key!r} has another score on line {lines[key]}; keep one run a file")
            lines.setdefault(key, record.line)

    def score(self, data: LabelledSet, advance: Callable[[], None]) -> list[Outcome]:
        if any(sample.id is None for sample in data.samples):
            raise InputError(f"{data.name} has samples without an id, so {self.path} cannot be joined to it")
        if repeated := [key for key, count in Counter(data.ids).items() if count > 1]:
            raise InputError(f"{data.name} repeats the id {repeated[0]!r}, so {self.path} cannot be joined to it")
        if not self._outcomes.keys() & set(data.ids):
            summary = f"{self.path} has no score for any id of {data.name}, such as {data.ids[0]!r}"
            raise InputError("\n".join([summary, *self.problems[:5]]))
        for key, sample in zip(data.ids, data.samples, strict=True):
            if self._joined.setdefault(key, sample.input) != sample.input:
                raise InputError(f"the id {key!r} names different steps in the two sets; {self.path} cannot score both")
        missing = Outcome(error=f"{self.path} has no score for this id")
        return [self._outcomes.get(key, missing) for key in data.ids]
