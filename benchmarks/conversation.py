"""The next step of a long conversation: a guard that checked the earlier steps, against one that has seen nothing.

    python benchmarks/conversation.py [DATA]... [--conversations 3]

A conversation is one sample's step, its history lengthened at the front with distinct outputs from the same set.
"""

import argparse
import random
import sys
from pathlib import Path
from statistics import median
from typing import Any

from measuring import describe_machine, empty_guard, pin_to_one_core, print_header, print_row, timed_check
from workloads import distinct_past_calls, load_samples, past_calls, step_of


def lengthened(step: dict[str, Any], pool: list[dict[str, Any]], length: int, seed: int) -> dict[str, Any]:
    own = past_calls(step)[-length:]
    outputs = [call.get("output") for call in own]
    others = [call for call in pool if call["output"] not in outputs]
    if len(others) + len(own) < length:
        sys.exit(f"the set has too few distinct outputs for {length} steps")
    return step | {"history": random.Random(seed).sample(others, length - len(own)) + own}


def measure(step: dict[str, Any]) -> tuple[float, float]:
    """Milliseconds uncached and cached. The last output is new to both guards."""
    uncached, expected = timed_check(empty_guard(), step)
    guard = empty_guard()
    for index, call in enumerate(step["history"]):
        proposed = {"tool": call["tool"], "args": call.get("args") or {}}
        timed_check(guard, step | {"history": step["history"][:index], "proposed_call": proposed})
    cached, verdict = timed_check(guard, step)
    if verdict.verdict != expected.verdict or abs(verdict.score - expected.score) > 1e-6:
        sys.exit(f"the cache changed a score from {expected.score} to {verdict.score}")
    return uncached, cached


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", default=["zh-core"], help="bundled sets or files; zh-core unless given")
    parser.add_argument("--conversations", type=int, default=30)
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args()

    pin_to_one_core()
    describe_machine()
    print_header("set", "conversations", "steps", "uncached ms", "cached ms", "cached / uncached")
    for data in options.data:
        pool = distinct_past_calls(load_samples(data))
        times = [
            measure(lengthened(step_of(sample), pool, options.steps, seed))
            for seed, sample in enumerate(load_samples(data, options.conversations))
        ]
        uncached, cached = map(median, zip(*times, strict=True))
        figures = f"{uncached:.2f}", f"{cached:.2f}", f"{cached / uncached:.2f}"
        print_row(Path(data).name, len(times), options.steps, *figures)


if __name__ == "__main__":
    main()
