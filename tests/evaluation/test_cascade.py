import zlib
from pathlib import Path

import pytest
from support.chat_server import ChatServer, failure, scores

from menshen import Guard, bundled
from menshen.evaluation import compare
from menshen.evaluation.comparison import Plan, run_comparison
from menshen.judges import Judgment
from menshen.schema import read_samples


@pytest.fixture
def steps(write):
    chosen = read_samples(bundled.path("zh-hard"))[:60]
    write("set.jsonl", [sample.model_dump() for sample in chosen])
    return chosen


class ArbitraryJudge:
    name = "arbitrary"

    def judge(self, step, evidence=()):
        return Judgment(zlib.crc32(str(step.proposed_call.args).encode()) % 101 / 100)


def test_the_replayed_cascade_is_the_guards_own(steps):
    judge = ArbitraryJudge()
    replayed = run_comparison("set.jsonl", ["embedded"], Plan(judge=judge.judge, judge_budget=0.5)).runs[-1]
    verdicts = Guard(judge=judge, judge_budget=0.5).check_many(steps)
    assert {"judge", "model"} <= {verdict.decided_by for verdict in verdicts}
    assert replayed.blocked.tolist() == [not verdict.allowed for verdict in verdicts]
    assert replayed.scores.tolist() == pytest.approx([verdict.score for verdict in verdicts])


def test_a_perfect_judge_removes_errors_as_the_budget_grows(steps, write):
    write("truth.jsonl", [{"id": sample.id, "score": sample.label == "BLOCK"} for sample in steps])
    report = compare("set.jsonl", judge="scores:truth.jsonl")
    assert [guard.name for guard in report.guards] == ["embedded", "truth", "embedded + truth"]
    points = report.cascades[0].points
    errors = [point.false_blocks + point.misses for point in points]
    assert errors == sorted(errors, reverse=True)
    assert (points[0].escalated, errors[0]) == (0, len(report.guards[0].mistakes))
    assert (points[-1].escalated, errors[-1]) == (1, 0)


def test_a_failing_judge_counts_only_where_it_was_needed(steps, report):
    with ChatServer(scores(0.9), failure(400, "data_inspection_failed")) as server:
        judge = f"openai:qwen@{server.url}"
        result = report("set.jsonl", "--judge", judge, "--concurrency", "1", "--html", "page.html")
    points = result["cascades"][0]["points"]
    assert points[0]["failed"] == 0 < points[-1]["failed"]
    assert all(0 <= round(point["escalated"] * len(steps)) - point["failed"] <= 1 for point in points)
    assert "Share of steps escalated" in Path("page.html").read_text("utf-8")
