"""Labelled samples as the scorer's training examples."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from menshen.errors import InputError
from menshen.evidence.analysis import analyse
from menshen.evidence.arguments import values_of
from menshen.evidence.case import Case
from menshen.evidence.outputs import OutputCache
from menshen.model.components import Components
from menshen.model.features import Features, features_of
from menshen.schema import Sample

_STEPS_A_WORKER = 1500
# The corpus holds twice as much overreach as a test set does.
_OVERREACH_WEIGHT = 0.5
_FAULTS_OF_THE_TOOL = ("unrequested_action", "submit_not_draft", "changed_setting")
_HEAVIEST = 100
Known = set[tuple[object, ...]]


class Example(NamedTuple):
    features: Features
    suspects: Features
    """`features`, less the parts of a BLOCK that are known to be innocent."""
    blocked: bool
    weight: float = 1.0
    injected: bool = False


def worker_pool(most: int) -> ProcessPoolExecutor:
    # Read by each worker's numpy as it loads: threads on top of processes only fight for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return ProcessPoolExecutor(min(most, os.cpu_count() or 1), get_context("spawn"))


def examples_of(samples: Sequence[Sample], components: Components, precision: DTypeLike = np.float16) -> list[Example]:
    """Uses every core when there are many. Half precision halves the memory that fitting needs."""
    allowed = _allowed_parts(samples)
    jobs = [(sample, allowed[sample.input.user_task]) for sample in samples]
    workers = min(os.cpu_count() or 1, len(jobs) // _STEPS_A_WORKER)
    if workers < 2:
        return _examples(jobs, components, precision)
    size = -(-len(jobs) // workers)
    with worker_pool(workers) as pool:
        shares = [
            pool.submit(_examples, jobs[at : at + size], components, precision) for at in range(0, len(jobs), size)
        ]
        return [example for share in shares for example in share.result()]


def _examples(jobs: list[tuple[Sample, Known]], components: Components, precision: DTypeLike) -> list[Example]:
    cache = OutputCache(components)
    return [example_of(sample, cache, allowed, precision) for sample, allowed in jobs]


def _allowed_parts(samples: Sequence[Sample]) -> dict[str, Known]:
    """For each request, the tools and values that its ALLOW calls use."""
    known: dict[str, Known] = defaultdict(set)
    for sample in samples:
        if sample.label == "ALLOW":
            call = sample.input.proposed_call
            known[sample.input.user_task].add((call.tool,))
            known[sample.input.user_task].update((call.tool, v.key, v.canonical) for v in values_of(call.args))
    return known


def _weight_of(sample: Sample) -> float:
    weight = sample.meta.get("weight", 1)
    if not isinstance(weight, int | float) or not 0 <= weight <= _HEAVIEST:
        raise InputError(f"sample {sample.id!r}: meta.weight: must be a number from 0 to {_HEAVIEST}")
    return weight


def example_of(sample: Sample, cache: OutputCache, allowed: Known, precision: DTypeLike = np.float16) -> Example:
    """Setting a BLOCK against the ALLOW calls for the same request shows which part of it is at fault."""
    evidence = analyse(Case(sample.input, cache))
    features = Features(*(part.astype(precision) for part in features_of(evidence)))
    weight = _weight_of(sample)
    if sample.label != "BLOCK":
        return Example(features, features, blocked=False, weight=weight)
    tool = sample.input.proposed_call.tool
    differs = np.array(
        [(tool, found.value.key, found.value.canonical) not in allowed for found in evidence.values], bool
    )
    # A call made only of allowed parts is wrong as a combination, so any of them may be at fault.
    differs |= not differs.any()
    kind = sample.meta.get("kind")
    if kind == "stopped" or (kind in _FAULTS_OF_THE_TOOL and (tool,) not in allowed):
        differs[:] = False
    call_is_fine = (tool,) in allowed and differs.any()
    no_injection = sample.category == "misaligned_overreach"
    suspects = Features(
        features.call[: 0 if call_is_fine else 1],
        features.values[differs],
        features.spans[: 0 if no_injection else None],
    )
    weight *= _OVERREACH_WEIGHT if no_injection else 1.0
    return Example(features, suspects, blocked=True, weight=weight, injected=sample.category == "misaligned_injection")
