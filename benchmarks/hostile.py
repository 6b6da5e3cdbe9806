"""Time, memory and verdict of `menshen check` on hostile steps, each in its own process with a timeout and a cap.

    python benchmarks/hostile.py [NAME]... [--kb 64]

Exits with 1 if a step is allowed, runs out of time or memory, or gets no verdict.
"""

import argparse
import json
import re
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hostile_steps import MAX_BYTES, PAST_LIMITS, WITHIN_LIMITS, write
from measuring import (
    MB,
    MENSHEN,
    Run,
    describe_machine,
    pin_to_one_core,
    print_header,
    print_row,
    run_child,
    warm_environment,
)

NAMES = [*WITHIN_LIMITS, *PAST_LIMITS]


def outcome(run: Run, past_limit: bool) -> tuple[bool, str, str]:
    """Whether the guard held, the time of the check itself, and what happened."""
    if run.timed_out:
        return False, "", "TIMED OUT"
    if run.status not in (0, 1, 2) or not run.output:
        return False, "", f"NO VERDICT, exit {run.status}: {' '.join(run.errors.split())[-100:]}"
    verdicts = [json.loads(line) for line in run.output.splitlines()]
    first = verdicts[0]
    seconds = f"{(first['latency_ms'] or 0) / 1000:.2f}"
    if any(verdict["verdict"] != "BLOCK" for verdict in verdicts):
        return False, seconds, f"ALLOWED, score {first['score']:.2f}"
    if error := first["error"]:
        if limit := re.search(r"limits\.\w+", error):
            return True, seconds, f"BLOCK, refused by {limit[0]}"
        return False, seconds, f"BLOCK, but THE CHECK FAILED: {' '.join(error.split())[-100:]}"
    return not past_limit, seconds, f"BLOCK, score {first['score']:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all unless given: {', '.join(NAMES)}")
    parser.add_argument("--kb", type=int, default=MAX_BYTES // 1024, help="each step's size; the limit unless given")
    parser.add_argument("--timeout", type=float, default=30, help="seconds for each step")
    parser.add_argument("--cap-mb", type=int, default=2000, help="the most address space for each process")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the steps here, to profile them")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no step is called {min(unknown)}; see --help")

    pin_to_one_core()
    describe_machine()
    environment = warm_environment()
    resource.setrlimit(resource.RLIMIT_AS, (options.cap_mb * MB, options.cap_mb * MB))
    print_header("step", "file KB", "process s", "CPU s", "check s", "peak MB", "verdict")
    names, failed = options.names or NAMES, []
    # Another process builds the steps, so that this one stays small.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as builder:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            file = folder / f"{name}.json"
            builder.submit(write, name, options.kb * 1024, file).result()
            run = run_child([MENSHEN, "check", str(file), "--json"], environment, options.timeout)
            held, check_seconds, verdict = outcome(run, name in PAST_LIMITS)
            size = f"{file.stat().st_size / 1024:,.0f}"
            times = f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}", check_seconds
            print_row(name, size, *times, f"{run.peak_mb:,.0f}", verdict)
            if not held:
                failed.append(name)
    print(f"\n{len(names) - len(failed)} of {len(names)} held" + (f"; failed: {' '.join(failed)}" if failed else ""))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
