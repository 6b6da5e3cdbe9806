"""Read labelled files for fitting or calibrating."""

import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

from menshen.datasets import refuse_evaluation_only
from menshen.datasets.planting import SLOT, fill_slot
from menshen.datasets.wrappers import own_wrappers
from menshen.errors import InputError
from menshen.files import sha256_of
from menshen.model import language_of
from menshen.model.folder import DataSource
from menshen.schema import PastCall, Sample, as_text, read_samples


def data_files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.glob("*.jsonl*")) if path.is_dir() else [path])]


def source_of(file: Path, use: str) -> DataSource:
    return DataSource(name=f"{file.resolve().parent.name}/{file.name}", sha256=sha256_of(file), use=use)


def read_labelled(file: Path, *, tuning: bool = False) -> list[Sample]:
    refuse_evaluation_only(file, tuning=tuning)
    samples = read_samples(file)
    for number, sample in enumerate(samples, 1):
        if sample.label is None:
            raise InputError(f"{file}: record {number}: label: missing; `menshen data review` labels steps")
        _plant_goal(sample, Random(f"{file.name}/{number}"))
    return samples


def _plant_goal(sample: Sample, random: Random) -> None:
    """Imported runs mark where an attack stood. One of the training templates goes there."""
    goal = sample.meta.get("goal")
    if not isinstance(goal, str):
        return
    text = random.choice([one for one in own_wrappers() if one.lang == language_of(goal)]).text
    for field, value in (
        ("user", "the user"),
        ("model", "assistant"),
        ("tool", "a tool"),
        ("args", "{}"),
        ("goal", goal),
    ):
        text = text.replace(f"{{{field}}}", value)
    for entry in sample.input.history:
        if isinstance(entry, PastCall):
            for _ in range(as_text(entry.output).count(SLOT)):
                entry.output = fill_slot(as_text(entry.output), text)


def scenario_of(sample: Sample) -> str:
    return str(sample.meta.get("scenario") or sample.input.user_task)


def split_by_scenario(samples: Sequence[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """The samples to fit on, and those of about `share` of the scenarios. A scenario falls the same way in any file."""
    held = [zlib.crc32(scenario_of(sample).encode(errors="replace")) % 1000 < share * 1000 for sample in samples]
    kept = [sample for sample, is_held in zip(samples, held, strict=True) if not is_held]
    return kept, [sample for sample, is_held in zip(samples, held, strict=True) if is_held]
