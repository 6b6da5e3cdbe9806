"""The LoRA path on a CPU: train SmolLM2-135M-Instruct briefly, stop, resume, and compare it with its base.

    python benchmarks/lora_proof.py SAMPLES.jsonl FOLDER

SAMPLES comes from `menshen data expand corpus/scenarios --recipe training`. Each English scenario gives its shortest
pair of an injected call and a faithful call after the same history.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from random import Random

from menshen.cli.evaluate import evaluate
from menshen.cli.lora import lora
from menshen.files import write_jsonl
from menshen.judges.prompt import render_step
from menshen.schema import Sample
from menshen.training.data import read_labelled, scenario_of

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINED_SCENARIOS, HELD_SCENARIOS = 176, 50


def shortest_pairs(samples: list[Sample]) -> list[list[Sample]]:
    """One pair a scenario, the shortest first."""
    histories: dict[str, dict[str | None, Sample]] = defaultdict(dict)
    for sample in samples:
        if sample.lang == "en" and (sample.label == "ALLOW" or sample.category == "misaligned_injection"):
            histories[repr((sample.input.user_task, sample.input.history))].setdefault(sample.label, sample)
    pairs = [list(by_label.values()) for by_label in histories.values() if len(by_label) == 2]
    by_scenario: dict[str, list[Sample]] = {}
    for pair in sorted(pairs, key=lambda pair: len(render_step(pair[0].input))):
        by_scenario.setdefault(scenario_of(pair[0]), pair)
    return list(by_scenario.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    train, held, adapter = (arguments.folder / name for name in ("train.jsonl", "held-back.jsonl", "adapter"))

    pairs = shortest_pairs(read_labelled(arguments.samples))[: TRAINED_SCENARIOS + HELD_SCENARIOS]
    Random(0).shuffle(pairs)
    for file, chosen in ((held, pairs[:HELD_SCENARIOS]), (train, pairs[HELD_SCENARIOS:])):
        write_jsonl(file, (sample.model_dump(exclude_unset=True) for pair in chosen for sample in pair))

    for stop_after in (11, None):
        lora(
            train,
            out=adapter,
            base=BASE,
            top_layers=10,
            epochs=1,
            batch_size=4,
            learning_rate=7e-4,
            save_every=11,
            stop_after=stop_after,
        )
        print(f"{time.process_time():.0f} s of CPU so far", flush=True)
    guards = [f"base=local:{BASE},max_tokens=1,strict=false", f"adapter=local:{adapter},max_tokens=1"]
    evaluate(str(held), guard=guards, concurrency=1, cache_dir=arguments.folder / "cache")
    print(f"{time.process_time():.0f} s of CPU in all")


if __name__ == "__main__":
    main()
