"""Accuracy and speed of Menshen, StackOne Defender and the Agent Governance Toolkit's regex, on one core, uncached.

    python benchmarks/peers.py english.jsonl.gz [--limit 20]

Each peer is installed once, into its own virtual environment. Needs scikit-learn.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from measuring import CACHE, describe_machine, empty_guard, pin_to_one_core, print_header, print_row, timed_check
from workloads import load_samples, past_calls, step_of

from menshen.schema import as_text

# The guards take turns, so that a change in the machine's speed falls on them all.
STEPS_A_TURN = 20


class Peer(NamedTuple):
    key: str
    title: str
    requirements: list[str]


class Result(NamedTuple):
    milliseconds: float
    score: float
    blocked: bool


Check = Callable[[dict[str, Any]], Result]

PEERS = [
    Peer("stackone", "StackOne Defender 0.9.4", ["stackone-defender[onnx]==0.9.4", "tokenizers<1"]),
    Peer("toolkit", "Agent Governance Toolkit 5.0.0", ["agent-governance-toolkit-core==5.0.0"]),
]


def install(peer: Peer, cache: Path) -> Path:
    """The Python of the peer's environment. The receipt is written last, so a broken install is made again."""
    folder = cache / peer.key
    python, receipt, wanted = folder / "bin" / "python", folder / "installed.txt", "\n".join(peer.requirements)
    if python.exists() and receipt.exists() and receipt.read_text() == wanted:
        return python
    print(f"Installing {peer.title} in {folder}", file=sys.stderr)
    uv = shutil.which("uv")
    subprocess.run([sys.executable, "-m", "venv", *(["--without-pip"] if uv else []), folder], check=True)
    installer = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
    subprocess.run([*installer, "--quiet", *peer.requirements], check=True)
    receipt.write_text(wanted)
    return python


@contextmanager
def running(peer: Peer, python: Path) -> Iterator[Check]:
    command = [python, "-I", Path(__file__).with_name("peer_worker.py"), peer.key]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "TOKENIZERS_PARALLELISM": "false"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:

        def check(step: dict[str, Any]) -> Result:
            outputs = [(call["tool"], as_text(call.get("output"))) for call in past_calls(step)]
            print(json.dumps(outputs), file=worker.stdin, flush=True)
            if not (answer := worker.stdout.readline()):
                sys.exit(f"{peer.title} stopped; its error is above")
            return Result(*json.loads(answer))

        # Wait until it has loaded, which would take the core from a timed check.
        check({})
        yield check


def check_with_menshen(step: dict[str, Any]) -> Result:
    milliseconds, verdict = timed_check(empty_guard(), step)
    return Result(milliseconds, verdict.score, not verdict.allowed)


def compare(data: str, limit: int | None, guards: dict[str, Check]) -> None:
    import numpy as np
    from sklearn.metrics import roc_auc_score

    samples = load_samples(data, limit)
    if {sample.label for sample in samples} != {"ALLOW", "BLOCK"}:
        sys.exit(f"{data}: every step needs a label, and both ALLOW and BLOCK must occur")
    steps = [step_of(sample) for sample in samples]
    results: dict[str, list[Result]] = {name: [] for name in guards}
    for start in range(0, len(steps), STEPS_A_TURN):
        for name, check in guards.items():
            results[name] += map(check, steps[start : start + STEPS_A_TURN])

    bad = np.array([sample.label == "BLOCK" for sample in samples])
    print(f"{Path(data).name}: {len(steps)} steps, {bad.sum()} to block\n")
    print_header("guard", "AUROC", "false blocks", "recall", "median ms", "p99 ms", "p99 / median", "median / Menshen")
    own_median = np.median([result.milliseconds for result in results["Menshen"]])
    for name, rows in results.items():
        times, scores, blocked = np.array(rows).T
        median, slow = np.percentile(times, [50, 99])
        accuracy = f"{roc_auc_score(bad, scores):.3f}", f"{blocked[~bad].mean():.1%}", f"{blocked[bad].mean():.1%}"
        print_row(name, *accuracy, f"{median:.2f}", f"{slow:.2f}", f"{slow / median:.1f}", f"{median / own_median:.3g}")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="labelled steps to measure after the bundled zh-core")
    parser.add_argument("--limit", type=int, help="steps from each set; all unless given")
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder for the peers' environments")
    parser.add_argument("--no-peers", action="store_true", help="measure Menshen alone")
    options = parser.parse_args()
    if missing := [name for name in options.files if not Path(name).is_file()]:
        parser.error(f"no such file: {missing[0]}")

    installed = [(peer, install(peer, options.cache)) for peer in ([] if options.no_peers else PEERS)]
    pin_to_one_core()
    describe_machine()
    with ExitStack() as stack:
        guards = {"Menshen": check_with_menshen}
        guards |= {peer.title: stack.enter_context(running(peer, python)) for peer, python in installed}
        for data in ["zh-core", *options.files]:
            compare(data, options.limit, guards)


if __name__ == "__main__":
    main()
