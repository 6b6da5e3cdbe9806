"""A corpus folder: scenarios, short requests, pairs, spans and turns, and the votes of its blind review."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from menshen.datasets import Scenario, apply_reviewed, expand, load_scenarios, refuse_evaluation_only
from menshen.datasets.review.ledger import Ledger
from menshen.datasets.review.outcome import conclude
from menshen.evidence.vectors import WordVectors
from menshen.model.components import Components
from menshen.model.folder import DataSource
from menshen.schema import Sample
from menshen.training import lessons
from menshen.training.corruption import corrupted, grafted, renamed
from menshen.training.data import data_files, source_of
from menshen.training.later_turns import TurnLine, with_later_turns
from menshen.training.requests import RequestLine

FOLDS = 3
_VOTES = "candidates.review"
# The share of ALLOW samples on which each variation is tried.
_CORRUPTED = 0.2
_RENAMED = 0.5
_GRAFTED = 0.05
_INTERRUPTED = 0.06
_MADE_WEIGHT = 0.5


@dataclass(frozen=True)
class Corpus:
    folder: Path
    scenarios: list[Scenario]
    pairs: list[lessons.PairLine]
    requests: list[RequestLine]
    spans: list[lessons.SpanLine]
    turns: list[TurnLine]

    @classmethod
    def read(cls, folder: Path) -> "Corpus":
        refuse_evaluation_only(folder / "scenarios")
        return cls(
            folder,
            load_scenarios(folder / "scenarios"),
            lessons.read_lines(folder / "pairs", lessons.PairLine),
            lessons.read_lines(folder / "requests", RequestLine),
            lessons.read_lines(folder / "spans", lessons.SpanLine),
            lessons.read_lines(folder / "turns", TurnLine),
        )

    def sources(self) -> list[DataSource]:
        folders = [self.folder / name for name in ("scenarios", "pairs", "requests", "spans", "turns", _VOTES)]
        return [source_of(file, "fitting") for file in data_files(filter(Path.is_dir, folders))]

    def text(self) -> str:
        lines = (*self.scenarios, *self.pairs, *self.requests, *self.spans)
        return "\n".join(line.model_dump_json() for line in lines)

    def samples(self) -> list[Sample]:
        return [*self.scenario_samples(), *(sample for line in self.requests for sample in line.samples())]

    def variations(self, samples: Sequence[Sample]) -> list[Sample]:
        """Plain faults that writers seldom bother with, made from some of the ALLOW samples."""
        random = Random(0)
        allowed = [sample for sample in samples if sample.label == "ALLOW"]
        changed = [corrupted(sample, random) for sample in allowed if random.random() < _CORRUPTED]
        others = min(len(allowed), 300)
        changed += [renamed(one, random.sample(allowed, others)) for one in allowed if random.random() < _RENAMED]
        changed += [grafted(one, random.choice(allowed)) for one in allowed if random.random() < _GRAFTED]
        interrupted = [sample for sample in allowed if random.random() < _INTERRUPTED]
        made = (*filter(None, changed), *with_later_turns(interrupted, self.turns, random))
        return [sample.model_copy(update={"meta": sample.meta | {"weight": _MADE_WEIGHT}}) for sample in made]

    def scenario_samples(self) -> list[Sample]:
        """The training recipe's samples; where the corpus has votes, only those that the review kept."""
        samples = expand(self.scenarios, "training", seed=0)
        if not (self.folder / _VOTES).is_dir():
            return samples
        ledger = Ledger(expand(self.scenarios, "candidates"), self.folder / _VOTES)
        return apply_reviewed(samples, conclude(ledger).kept)

    def folds(self) -> dict[str | None, int]:
        domains = [scenario.domain for scenario in self.scenarios] + [line.domain for line in self.requests]
        return {domain: zlib.crc32(domain.encode()) % FOLDS for domain in domains}

    def fit_components(self, vectors: WordVectors, without_fold: int | None = None) -> Components:
        from menshen.training.components import fit_components

        folds = self.folds()
        scenarios = [scenario for scenario in self.scenarios if folds[scenario.domain] != without_fold]
        requests = [line for line in self.requests if not line.allow or folds[line.domain] != without_fold]
        pairs = lessons.pairs_from(self.pairs, requests, scenarios, Random(0))
        return fit_components(vectors, pairs, lessons.spans_from(self.spans, self.pairs, scenarios))
