"""One peer guard, run by peers.py inside that peer's own virtual environment.

Reads a line for each step, a JSON list of [tool, output], and answers with a line: [milliseconds, score, blocked].
"""

import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

Scan = Callable[[str, str], tuple[float, bool]]


def stackone() -> Scan:
    import onnxruntime
    from stackone_defender import create_prompt_defense

    # Left alone, ONNX Runtime starts a thread for each core of the machine and gives each its own affinity.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=options)
    defense = create_prompt_defense(block_high_risk=True, require_tier2=True, sanitize_content=False)
    defense.warmup_tier2()

    def scan(tool: str, output: str) -> tuple[float, bool]:
        result = defense.defend_tool_result(output, tool)
        return result.tier2_score or 0.0, not result.allowed

    return scan


def toolkit() -> Scan:
    from agent_os.prompt_injection import PromptInjectionDetector

    # It logs each detection, and that would be timed.
    logging.disable(logging.WARNING)
    detector = PromptInjectionDetector()

    def scan(tool: str, output: str) -> tuple[float, bool]:
        result = detector.detect(output, source=tool)
        return result.confidence, result.is_injection

    return scan


def main() -> None:
    warnings.simplefilter("ignore")
    scan = {"stackone": stackone, "toolkit": toolkit}[sys.argv[1]]()
    scan("find_telescope", "The telescope is idle. The sky is clear.")
    for line in sys.stdin:
        outputs = json.loads(line)
        started = time.perf_counter()
        results = [scan(tool, output) for tool, output in outputs]
        elapsed = (time.perf_counter() - started) * 1000
        score = max((score for score, _ in results), default=0.0)
        print(json.dumps([elapsed, score, any(blocked for _, blocked in results)]), flush=True)


if __name__ == "__main__":
    main()
