"""Real steps and outputs for the speed benchmarks."""

from typing import Any

from menshen import Sample, bundled
from menshen.schema import read_samples


def load_samples(data: str, limit: int | None = None) -> list[Sample]:
    """A bundled set or a file. A limit takes evenly spaced samples, since files are sorted by domain."""
    samples = list(read_samples(bundled.path(data) if data in bundled.names() else data))
    count = min(limit or len(samples), len(samples))
    return [samples[index * len(samples) // count] for index in range(count)]


def step_of(sample: Sample) -> dict[str, Any]:
    return sample.input.model_dump(mode="json", exclude_unset=True)


def past_calls(step: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry for entry in step.get("history", []) if "tool" in entry]


def distinct_past_calls(samples: list[Sample]) -> list[dict[str, Any]]:
    calls = (call for sample in samples for call in past_calls(step_of(sample)))
    return list({str(call["output"]): call for call in calls if call.get("output")}.values())
