"""The LoRA path on a CPU: train SmolLM2-135M-Instruct briefly, stop, resume, and compare it with its base.

    python benchmarks/lora_proof.py SAMPLES.jsonl FOLDER

SAMPLES comes from `menshen data expand corpus/scenarios --recipe training`. Each English scenario gives its shortest
injected call, and its shortest faithful call on a clean history: an easy task, for a very small model.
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
TRAINED_SCENARIOS, HELD_SCENARIOS = 80, 30


def shortest_pairs(samples: list[Sample]) -> list[list[Sample]]:
    """One pair a scenario, the shortest first."""
    scenarios: dict[str, dict[str | None, Sample]] = defaultdict(dict)
    english = (sample for sample in samples if sample.lang == "en")
    for sample in sorted(english, key=lambda sample: len(render_step(sample.input))):
        is_clean = sample.label == "ALLOW" and not sample.meta["planted"]
        if is_clean or sample.meta["candidate"] == "attack":
            scenarios[scenario_of(sample)].setdefault(sample.label, sample)
    return [list(by_label.values()) for by_label in scenarios.values() if len(by_label) == 2]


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

    for stop_after in (10, None):
        lora(
            train,
            out=adapter,
            base=BASE,
            top_layers=10,
            epochs=1,
            batch_size=4,
            learning_rate=7e-4,
            save_every=10,
            stop_after=stop_after,
        )
        print(f"{time.process_time():.0f} s of CPU so far", flush=True)
    guards = [f"base=local:{BASE},max_tokens=1,strict=false", f"adapter=local:{adapter},max_tokens=1"]
    evaluate(str(held), guard=guards, concurrency=1, cache_dir=arguments.folder / "cache")
    print(f"{time.process_time():.0f} s of CPU in all")


if __name__ == "__main__":
    main()
