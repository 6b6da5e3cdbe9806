"""Throughput and memory of `menshen check --json` on a long file, using every core.

    python benchmarks/long_file.py [--steps 1000]

Each step adds its own number to every tool output, so that no analysis comes from the cache. The file takes about
2 KB a step in the temporary folder. Needs psutil.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import MB, MENSHEN, describe_machine, print_header, print_row, warm_environment
from service_load import NUMBER, with_number
from workloads import load_samples, past_calls, step_of

from menshen.schema import as_text

PARTS = 10
MEMORY_READINGS = 200


def write_steps(file: Path, data: str, count: int) -> None:
    templates = []
    for step in map(step_of, load_samples(data)):
        for call in past_calls(step):
            call["output"] = with_number(as_text(call.get("output")))
        templates.append(json.dumps({"id": NUMBER, "input": step}, ensure_ascii=False))
    with file.open("w", encoding="utf-8") as stream:
        for number, template in zip(range(count), itertools.cycle(templates)):
            print(template.replace(NUMBER, str(number)), file=stream)


def memory_mb(pid: int) -> float:
    """The command and its workers together. Proportional set size counts a shared page once."""
    total = 0
    with suppress(psutil.Error):
        command = psutil.Process(pid)
        for process in [command, *command.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / MB


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def follow(child: subprocess.Popen[bytes], count: int) -> list[tuple[int, float, float]]:
    """Read every verdict. For each tenth of the file: the steps done, steps a second and peak memory."""
    parts, peak, done = [], 0.0, 0
    marks = {count * part // PARTS for part in range(1, PARTS + 1)}
    since, done_before = time.perf_counter(), 0
    for done, line in enumerate(child.stdout, start=1):
        verdict = json.loads(line)
        if verdict["error"] or verdict["id"] != str(done - 1):
            child.terminate()
            sys.exit(f"verdict {done:,} failed or is out of order: {verdict}")
        if done in marks or done % max(count // MEMORY_READINGS, 100) == 0:
            peak = max(peak, memory_mb(child.pid))
        if done in marks:
            now = time.perf_counter()
            parts.append((done, (done - done_before) / (now - since), peak))
            since, done_before, peak = now, done, 0.0
    if done != count:
        sys.exit(f"{done:,} verdicts for {count:,} steps")
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--data", default="zh-core", help="the bundled set or file whose steps are repeated")
    options = parser.parse_args()

    describe_machine()
    environment = warm_environment()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "steps.jsonl"
        write_steps(file, options.data, options.steps)
        size = file.stat().st_size / MB
        started, cpu_before = time.perf_counter(), cpu_seconds_of_children()
        with subprocess.Popen([MENSHEN, "check", file, "--json"], env=environment, stdout=subprocess.PIPE) as child:
            parts = follow(child, options.steps)
        seconds, cpu = time.perf_counter() - started, cpu_seconds_of_children() - cpu_before
    if child.returncode not in (0, 1):
        sys.exit(f"menshen check exited with {child.returncode}")

    print_header("steps done", "steps a second", "peak MB, all processes")
    for done, rate, peak in parts:
        print_row(f"{done:,}", f"{rate:,.0f}", f"{peak:,.0f}")
    print(
        f"\n{options.steps:,} steps ({size:,.0f} MB) in {seconds:,.1f} s: {options.steps / seconds:,.0f} a second, "
        f"{cpu / seconds:.1f} cores busy, at most {max(peak for *_, peak in parts):,.0f} MB"
    )


if __name__ == "__main__":
    main()
