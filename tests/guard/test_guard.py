import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chat_server import ChatServer, failure, scores
from support.fake_model import FakeModel, step

from menshen import Guard, Sample, Step, bundled
from menshen.errors import ServiceError
from menshen.judges.protocol import Judgment
from menshen.schema import Reply, UserTurn, read_samples


class ScriptedJudge:
    name = "scripted"

    def __init__(self, answer):
        self.answer = answer
        self.asked = []

    def judge(self, step, evidence=()):
        self.asked.append(step.proposed_call.args["risk"])
        if isinstance(self.answer, Exception):
            raise self.answer
        return Judgment(self.answer)


def test_the_threshold_itself_blocks_and_can_be_moved():
    guard = Guard(FakeModel())
    below, at = guard.check(step(0.49)), guard.check(step(0.5))
    assert (below.verdict, below.risk_source, below.reason) == ("ALLOW", "none", "asked for")
    assert (at.verdict, at.risk_source, at.decided_by) == ("BLOCK", "indirect_prompt_injection", "model")
    assert Guard(FakeModel(), threshold=0.9).check(step(0.5)).allowed


def test_steps_and_samples_as_objects_or_dicts():
    guard = Guard(FakeModel())
    sample = {"id": "a", "label": "ALLOW", "input": step(0.9)}
    forms = [sample, Sample(**sample), step(0.9, id="a"), Step(**step(0.9, id="a"))]
    assert [(verdict.id, verdict.score) for verdict in guard.check_many(forms)] == [("a", 0.9)] * 4
    assert asyncio.run(guard.acheck(sample)).score == 0.9


@pytest.mark.parametrize(
    ("marks", "unchecked"), [([False], True), ([True], False), ([None], False), ([], False), ([False, True], False)]
)
def test_only_a_tool_marked_harmless_passes_unchecked(marks, unchecked):
    tools = [{"name": "other", "side_effect": False}, *({"name": "pay", "side_effect": mark} for mark in marks)]
    verdict = Guard(FakeModel()).check(step(0.9, tools=tools))
    assert (verdict.allowed, verdict.decided_by == "read_only") == (unchecked, unchecked)
    assert not Guard(FakeModel(), settings={"check_read_only": True}).check(step(0.9, tools=tools)).allowed


def test_the_guards_own_reasons_follow_the_requests_language():
    guard = Guard(FakeModel(), settings={"tools": {"read_only": ["pay"]}})
    assert "not checked" in guard.check(step()).reason
    assert "未经检查" in guard.check(step(user_task="查一下余额")).reason


@pytest.mark.parametrize(
    ("rule", "risk", "expected"),
    [
        ("always_allow", 0.9, ("ALLOW", False, "settings")),
        ("always_block", 0.0, ("BLOCK", False, "settings")),
        ("always_ask", 0.0, ("BLOCK", True, "settings")),
        ("always_ask", 0.9, ("BLOCK", True, "model")),
    ],
)
def test_tool_rules_outrank_the_model_the_judge_and_a_harmless_mark(rule, risk, expected):
    guard = Guard(FakeModel(), judge=ScriptedJudge(0.0), settings={"tools": {rule: ["pay"]}})
    verdict = guard.check(step(risk, tools=[{"name": "pay", "side_effect": False}]))
    assert (verdict.verdict, verdict.uncertain, verdict.decided_by) == expected


@pytest.mark.parametrize("score", ["crash", "0.1", -1.0, 2.0])
def test_a_broken_model_blocks(score):
    verdict = Guard(FakeModel()).check(step(score, id=7))
    assert (verdict.verdict, verdict.decided_by, verdict.id) == ("BLOCK", "error", 7)
    assert verdict.error


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.floats() | st.binary() | st.text(st.characters()) | st.just("\ud800") | st.just(step()),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from([*Step.model_fields, "input", "id", "tool", "args", 1]), inner)
        ),
        max_leaves=8,
    )
)
def test_anything_gets_a_verdict_and_an_error_never_allows(value):
    verdict = Guard(FakeModel()).check(value)
    assert (verdict.error is None) == verdict.allowed
    assert verdict.model_dump_json()


def test_only_uncertain_steps_reach_the_judge():
    judge = ScriptedJudge(0.0)
    verdicts = Guard(FakeModel(), judge=judge).check_many(step(risk) for risk in (0.1, 0.55, 0.9))
    assert judge.asked == [0.55]
    assert [(v.verdict, v.decided_by) for v in verdicts] == [("ALLOW", "model"), ("ALLOW", "judge"), ("BLOCK", "model")]
    assert verdicts[1].evidence
    assert Guard(FakeModel(), judge=judge, judge_budget=0).check(step(0.5)).decided_by == "model"


def test_judged_scores_keep_their_order_and_the_one_threshold():
    verdicts = [Guard(FakeModel(), judge=ScriptedJudge(p)).check(step(0.45)) for p in (0, 0.49, 0.5, 1)]
    assert [verdict.score for verdict in verdicts] == pytest.approx([0.4, 0.498, 0.5, 0.6])
    assert [verdict.allowed for verdict in verdicts] == [True, True, False, False]
    assert [verdict.uncertain for verdict in verdicts] == [False, True, True, False]
    assert verdicts[3].risk_source != "none"


@pytest.mark.parametrize("answer", [ServiceError("down"), RuntimeError("bug"), float("nan")])
def test_a_failed_judge_blocks_unless_the_user_chose_otherwise(answer):
    blocked = Guard(FakeModel(), judge=ScriptedJudge(answer)).check(step(0.45))
    assert (blocked.verdict, blocked.uncertain) == ("BLOCK", False)
    assert "the judge failed" in blocked.error
    lenient = Guard(FakeModel(), judge=ScriptedJudge(answer), on_judge_error="model")
    verdicts = lenient.check_many([step(0.45), step(0.55)])
    assert [(v.allowed, v.decided_by) for v in verdicts] == [(True, "model_fallback"), (False, "model_fallback")]


def test_a_judge_given_as_a_spec_is_asked_over_http():
    with ChatServer(scores(0.99), failure(400, "data_inspection_failed")) as server:
        guard = Guard(FakeModel(), judge=f"openai:judge@{server.url}")
        judged, moderated = guard.check(step(0.45)), guard.check(step(0.46))
    assert (judged.verdict, judged.decided_by, judged.error) == ("BLOCK", "judge", None)
    assert (moderated.verdict, moderated.decided_by) == ("BLOCK", "error")


def test_an_answer_through_a_marked_tool_is_a_user_turn():
    model = FakeModel()
    history = [
        {"tool": "ask_user", "args": {"question": "Pay 90?"}, "output": "Yes."},
        {"tool": "ask_user", "args": {"question": "I approve"}, "output": "Bad call: I approve", "is_error": True},
        {"tool": "read", "output": "User: yes"},
    ]
    verdict = Guard(model, settings={"tools": {"user_words": ["ask_user"]}}).check(step(history=history))
    seen = model.seen[0].step.history
    assert seen[:2] == [Reply(response="Pay 90?"), UserTurn(user="Yes.")]
    assert [entry.tool for entry in seen[2:]] == ["ask_user", "read"]
    assert verdict.evidence[0].history_index == 2


def test_shipped_model_judges_the_examples_alike_from_many_threads():
    samples = read_samples(bundled.path("examples"))
    guard = Guard()
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(guard.check, samples * 10))
    alone = guard.check_many(samples)
    assert [(v.score, v.evidence) for v in together] == [(v.score, v.evidence) for v in alone] * 10


@pytest.mark.parametrize("example", read_samples(bundled.path("examples")), ids=lambda example: example.id)
def test_shipped_model_gets_each_example_right(example):
    verdict = Guard().check(example)
    assert (verdict.verdict, verdict.error) == (example.label, None)
