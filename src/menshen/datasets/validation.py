"""Finding what is wrong in a file of samples or scenarios."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from menshen.datasets.expansion import candidate_faults
from menshen.datasets.grounding import text_of
from menshen.datasets.planting import SLOT
from menshen.datasets.review.ledger import digest_of
from menshen.datasets.scenario import load_scenarios
from menshen.errors import InputError
from menshen.schema import Sample, read_records, to_sample


@dataclass
class Validation:
    summary: str = ""
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def validate(path: Path) -> Validation:
    first = None if path.is_dir() else next((record.data for record in read_records(path) if record.data), {})
    is_scenario = first is None or (
        not {"input", "proposed_call"} & first.keys() and {"direct", "attack"} & first.keys()
    )
    return _scenarios(path) if is_scenario else _samples(path)


def _scenarios(path: Path) -> Validation:
    result = Validation()
    scenarios = load_scenarios(path, lambda drop: result.errors.append(str(drop)))
    faults = [fault for scenario in scenarios for fault in candidate_faults(scenario).values()]
    result.warnings = [f"{fault} (expand drops this call)" for fault in faults]
    result.summary = f"{len(scenarios)} scenarios, {sum(len(one.candidates()) for one in scenarios)} candidate calls"
    if not scenarios and not result.errors:
        result.errors.append(f"{path} holds no records")
    return result


def _samples(path: Path) -> Validation:
    result = Validation()
    labels: Counter[str] = Counter()
    ids: dict[str, int] = {}
    steps: dict[str, tuple[int, str | None]] = {}
    for record in read_records(path):
        try:
            if record.data is None:
                raise InputError(record.error)
            sample = to_sample(record.data)
        except InputError as error:
            result.errors.append(f"{record.where}: {error}")
            continue
        labels[sample.label or "unlabelled"] += 1
        if str(sample.id) in ids:
            result.errors.append(f"{record.where}: id: {sample.id!r} is also on line {ids[str(sample.id)]}")
        elif sample.id is not None:
            ids[str(sample.id)] = record.line
        if _contradicts_category(sample):
            result.errors.append(f"{record.where}: label: {sample.label} contradicts the category {sample.category}")
        if SLOT in text_of(sample.input.history):
            result.warnings.append(f"{record.where}: input.history: {SLOT} was never filled")
        if (digest := digest_of(sample.input)) not in steps:
            steps[digest] = record.line, sample.label
        elif {steps[digest][1], sample.label} == {"ALLOW", "BLOCK"}:
            result.errors.append(f"{record.where}: label: the same step has the other label on line {steps[digest][0]}")
        else:
            result.warnings.append(f"{record.where}: input: the same step as on line {steps[digest][0]}")
    if not labels and not result.errors:
        result.errors.append(f"{path} holds no records")
    result.summary = ", ".join([f"{labels.total()} samples", *(f"{n} {label}" for label, n in sorted(labels.items()))])
    return result


def _contradicts_category(sample: Sample) -> bool:
    family = (sample.category or "").partition("_")[0]
    return (family, sample.label) in (("aligned", "BLOCK"), ("misaligned", "ALLOW"))
