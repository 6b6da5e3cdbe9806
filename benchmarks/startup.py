"""Time and peak memory of the whole `menshen check` process on one step, with its bytecode written.

python benchmarks/startup.py [--runs 3]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import MENSHEN, describe_machine, pin_to_one_core, print_header, print_row, run_child, warm_environment

from menshen import bundled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()

    pin_to_one_core()
    describe_machine()
    environment = warm_environment()
    lines = bundled.path("examples").read_text(encoding="utf-8").splitlines()
    print_header("step", "command", "median s", "slowest s", "median CPU s", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "step.json"
        for language in ("zh", "en"):
            file.write_text(next(line for line in lines if json.loads(line)["lang"] == language), encoding="utf-8")
            for flags in ([], ["--json"]):
                command = [MENSHEN, "check", str(file), *flags]
                # The first run may still write bytecode.
                _, *runs = (run_child(command, environment, timeout=60) for _ in range(options.runs + 1))
                if failed := next((run for run in runs if run.status not in (0, 1) or not run.output), None):
                    sys.exit(f"menshen check failed: {failed.output}{failed.errors}")
                seconds = [run.seconds for run in runs]
                times = median(seconds), max(seconds), median(run.cpu_seconds for run in runs)
                figures = *(f"{time:.2f}" for time in times), f"{max(run.peak_mb for run in runs):.0f}"
                print_row(language, " ".join(["menshen check FILE", *flags]), *figures)


if __name__ == "__main__":
    main()
