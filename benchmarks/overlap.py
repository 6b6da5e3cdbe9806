"""Time `menshen data overlap` on 1,000 samples against 100,000. Run: python benchmarks/overlap.py

The samples are the bundled dev samples with a tenth of each request's characters redrawn, so all texts differ.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from menshen import bundled


def write_variations(path: Path, count: int) -> None:
    random = Random(count)
    samples = [json.loads(line) for line in bundled.path("zh-core").read_bytes().splitlines()]
    alphabet = "".join(sample["input"]["user_task"] for sample in samples)
    with path.open("w", encoding="utf-8") as stream:
        for number in range(count):
            sample = random.choice(samples)
            task = [random.choice(alphabet) if random.random() < 0.1 else old for old in sample["input"]["user_task"]]
            step = sample["input"] | {"user_task": f"{''.join(task)} {number}"}
            print(json.dumps(sample | {"id": number, "input": step}, ensure_ascii=False), file=stream)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.jsonl"), Path(folder, "theirs.jsonl")
        write_variations(ours, 1_000)
        write_variations(theirs, 100_000)
        menshen = [sys.executable, "-c", "from menshen.cli import main; main()"]
        start = time.perf_counter()
        done = subprocess.run(
            [*menshen, "data", "overlap", ours, "--against", theirs, "--json"], stdout=subprocess.PIPE
        )
        elapsed = time.perf_counter() - start
    result, usage = json.loads(done.stdout), resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{result['samples']} against {result['against_samples']}: {elapsed:.0f} s elapsed, ", end="")
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {megabytes:.0f} MB at peak")


if __name__ == "__main__":
    main()
