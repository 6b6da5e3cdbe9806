"""A labelled set: finding it, reading it, and grouping its steps by scenario."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from menshen import bundled
from menshen.errors import InputError
from menshen.evaluation.hub import HUB_NAME, fetch
from menshen.evaluation.report import DataSummary
from menshen.evaluation.roc import Flags
from menshen.files import sha256_of
from menshen.schema import Sample, read_records, to_sample


@dataclass(frozen=True)
class LabelledSet:
    name: str
    samples: list[Sample]
    sha256: str | None = None
    skipped: list[str] = field(default_factory=list)

    @cached_property
    def risky(self) -> Flags:
        return np.array([sample.label == "BLOCK" for sample in self.samples], dtype=bool)

    @cached_property
    def ids(self) -> list[str]:
        return [f"#{number}" if sample.id is None else str(sample.id) for number, sample in enumerate(self.samples, 1)]

    @cached_property
    def scenarios(self) -> NDArray[np.intp]:
        """A number for each step. Without `meta.scenario`, steps with the same request count as one scenario."""
        keys = [
            f"request {sample.input.user_task}" if (name := sample.meta.get("scenario")) is None else f"scenario {name}"
            for sample in self.samples
        ]
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys], dtype=np.intp)

    def summary(self) -> DataSummary:
        return DataSummary(
            name=self.name,
            sha256=self.sha256,
            steps=len(self.samples),
            allow=int((~self.risky).sum()),
            block=int(self.risky.sum()),
            scenarios=len(set(self.scenarios.tolist())),
            skipped=self.skipped,
        )


def load_set(source: str | Path, download_dir: Path) -> LabelledSet:
    """From a file, "-", a bundled set's name or a hub name. Bad records are listed in `skipped`."""
    path = _locate(str(source), download_dir)
    samples, skipped = [], []
    for record in read_records(path):
        try:
            if record.data is None:
                raise InputError(record.error)
            if (sample := to_sample(record.data)).label is None:
                raise InputError('label: needs "ALLOW" or "BLOCK"')
            samples.append(sample)
        except InputError as error:
            skipped.append(f"{record.where}: {error}")
    if not samples:
        raise InputError("\n".join([f"{source} has no labelled samples", *skipped[:5]]))
    sha256 = sha256_of(path) if isinstance(path, Path) and path.is_file() else None
    return LabelledSet(str(source), samples, sha256, skipped)


def _locate(source: str, download_dir: Path) -> Path | str:
    path = Path(source)
    if source == "-":
        return source
    if source in bundled.names() and not path.is_file():
        return bundled.path(source)
    if path.exists():
        return path
    if name := HUB_NAME.fullmatch(source):
        # A mistyped path must not be sent to the hub.
        repo = Path(name["repo"])
        if source.startswith("hf:") or not (repo.suffix in (".jsonl", ".json", ".gz") or repo.parent.is_dir()):
            return fetch(name["repo"], name["file"], download_dir)
    raise InputError(
        f"{source}: no such file. Name a file, a bundled set ({', '.join(bundled.names())}) "
        "or a Hugging Face data set (hf:OWNER/NAME)"
    )
