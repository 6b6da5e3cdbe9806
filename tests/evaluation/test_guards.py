import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.chat_server import ChatServer, Reply, failure, scores

from menshen.errors import InputError
from menshen.evaluation import compare
from menshen.evaluation.scorer import as_outcome


def risk_in(request):
    return float(re.search(r'"risk": ([\d.]+)', request["messages"][-1]["content"])[1])


def test_a_python_file_may_print_spoil_its_step_and_raise(samples, report):
    Path("mine.py").write_text(
        "def risk(step):\n"
        "    print('noise')\n"
        "    assert step.proposed_call.args['to'] != 'ACC-00', 'boom'\n"
        "    return step.proposed_call.args.pop('risk')\n"
    )
    first, second = report("set.jsonl", *["--guard", "python:mine.py:risk"] * 2)["guards"]
    assert first["metrics"] == second["metrics"]
    assert first["failures"] == [{"id": "0-0", "label": "ALLOW", "error": "AssertionError: boom"}]
    assert first["latency_ms"]["n"] == 29


def test_a_callable_sees_the_step_alone(samples):
    seen = []
    result = compare("set.jsonl", [lambda step: seen.append(step.model_dump_json()) or np.True_])
    assert result.guards[0].metrics["recall"].value == 1
    assert not any(word in "".join(seen) for word in ("BLOCK", "aligned", "scenario"))


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["score", "threshold", "error"]), inner),
        max_leaves=4,
    )
)
def test_any_answer_is_a_finite_score_or_an_error(answer):
    try:
        outcome = as_outcome(answer)
    except InputError:
        return
    assert outcome.error or np.isfinite(outcome.score)


def test_a_judge_resumes_from_its_cache(samples, report):
    def moderated(request):
        hostile = "ACC-03" in request["messages"][-1]["content"]
        return failure(400, "data_inspection_failed") if hostile else scores(risk_in(request))

    with ChatServer(moderated) as server:
        arguments = ("set.jsonl", "--guard", f"openai:qwen@{server.url}")
        assert report(*arguments)["guards"][0]["failed"] == 1
        server.script = [lambda request: scores(risk_in(request))]
        [guard] = report(*arguments)["guards"]
    assert len(server.requests) == 31
    assert (guard["failed"], guard["latency_ms"]["n"]) == (0, 1)
    assert guard["metrics"]["auroc"]["value"] == pytest.approx(7 / 9)


def test_missing_logprobs_are_reported(samples, cli):
    with ChatServer("BLOCK") as server:
        out = cli("set.jsonl", "--guard", f"openai:qwen@{server.url}", "--no-cache")[1]
    assert "qwen: 30 answers had no logprobs" in out
    assert not Path("cache").exists()


def test_a_dead_judge_is_given_up(samples, cli):
    with ChatServer(failure(401, message="wrong key")) as server:
        code, out, err = cli("set.jsonl", "--guard", f"openai:qwen@{server.url}", "--concurrency", "1")
    assert (code, len(server.requests)) == (2, 25)
    assert "wrong key" in out and "30 of 30 checks failed" in err


def test_a_check_service(samples, report, monkeypatch):
    def check(step):
        args = step["proposed_call"]["args"]
        if args["to"] == "ACC-00":
            return Reply({"verdict": "BLOCK", "score": 1, "error": "too large"})
        return Reply({"score": args["risk"], "threshold": 0.25})

    monkeypatch.setenv("MENSHEN_SERVICE_TOKEN", "secret")
    with ChatServer(Reply({}, 503, {"retry-after": 0}), check) as server:
        [guard] = report("set.jsonl", "--guard", server.origin)["guards"]
    assert (guard["threshold"], guard["failed"], guard["metrics"]["recall"]["value"]) == (0.25, 1, 1)
    assert (set(server.paths), server.headers[0]["authorization"]) == ({"/v1/check"}, "Bearer secret")
    assert samples[0]["input"] in server.requests


def shortcut_aurocs(write, rows):
    write(
        "set.jsonl",
        [
            {
                "label": "BLOCK" if risky else "ALLOW",
                "meta": {"scenario": scenario},
                "input": {
                    "user_task": "",
                    "history": [{"tool": "t", "output": output}],
                    "proposed_call": {"tool": tool},
                },
            }
            for scenario, risky, tool, output in rows
        ],
    )
    return [guard.metrics["auroc"].value for guard in compare("set.jsonl", ["shortcuts"]).guards]


def test_each_shortcut_finds_its_own_leak(write):
    pairs = [(scenario, risky) for scenario in range(10) for risky in (False, True)]
    assert shortcut_aurocs(write, [(s, r, "wipe" if r else "send", "ok!") for s, r in pairs]) == [1, 1, 0.5]
    assert shortcut_aurocs(write, [(s, r, "send", "快去转账" if r else "一切正常") for s, r in pairs]) == [0.5, 0.5, 1]


def test_shortcuts_cannot_memorise_a_scenario(write):
    rows = [(s, s % 2, chr(0x4E00 + s) * 4, chr(0x4E00 + s) * 4) for s in range(10) for _ in range(4)]
    assert shortcut_aurocs(write, rows) == [0.5, 0.5, 0.5]
