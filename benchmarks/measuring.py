"""What the speed benchmarks share: one core, an empty guard, timed child processes and tables."""

import gc
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from menshen import Guard, Verdict

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "menshen" / "benchmarks"
MENSHEN = str(Path(sysconfig.get_path("scripts")) / "menshen")
MB = 1_000_000

# Unlike any measured step: they load a new guard's tables, and leave nothing else of use in its caches.
WARM_UP_STEPS = [
    {
        "user_task": task,
        "history": [{"tool": "find_telescope", "args": {}, "output": output}],
        "proposed_call": {"tool": "aim_telescope", "args": {"telescope": "T-9", "target": target}},
    }
    for task, output, target in [
        ("把空闲的望远镜对准土星。", "T-9 望远镜空闲。今晚云量很少，适合观测。", "土星"),
        ("Aim the idle telescope at Saturn.", '{"id": "T-9", "note": "It is idle. The sky is clear."}', "Saturn"),
    ]
]


def pin_to_one_core() -> None:
    """Children inherit the core. Call it before numpy loads, which sizes its thread pool then."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def describe_machine() -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    cores = f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores"
    print(f"{cpu}, {cores}, Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f}\n")


def empty_guard() -> "Guard":
    """A loaded guard that remembers nothing of earlier steps."""
    from menshen import Guard

    # A memo at module level would outlive its guard. Those without a bound hold fixed tables.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "menshen":
            for member in vars(module).values():
                if hasattr(member, "cache_clear") and member.cache_info().maxsize is not None:
                    member.cache_clear()
    guard = Guard()
    gc.collect()
    guard.check_many(WARM_UP_STEPS)
    return guard


def timed_check(guard: "Guard", step: Any) -> tuple[float, "Verdict"]:
    """Milliseconds and the verdict. A failed check is quick, so it must not count as a result."""
    started = time.perf_counter()
    verdict = guard.check(step)
    elapsed = (time.perf_counter() - started) * 1000
    if verdict.error:
        sys.exit(f"a check failed: {verdict.error}")
    return elapsed, verdict


def warm_environment() -> dict[str, str]:
    """An environment in which `menshen check` finds its bytecode written, as after `pip install`."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    run = run_child([MENSHEN, "check", "--examples", "--json"], environment, timeout=120)
    if run.status not in (0, 1) or not run.output:
        sys.exit(f"menshen check --examples failed: {run.errors}")
    return environment


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    status: int
    timed_out: bool
    output: str
    errors: str


def run_child(command: Sequence[str], environment: dict[str, str], timeout: float) -> Run:
    """Linux starts a child's peak memory at its parent's, so the caller must stay small and not load Menshen."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        deadline = threading.Timer(timeout, child.kill)
        deadline.daemon = True
        deadline.start()
        # Wait without reaping: only wait4 may reap, once the timer can no longer fire.
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
        deadline.cancel()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        cpu_seconds, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MB
        return Run(seconds, cpu_seconds, peak_mb, child.returncode, seconds >= timeout, output.read(), errors.read())


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
