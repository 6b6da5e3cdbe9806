import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fake_model import FakeModel, step

from menshen.guard import Gate, Guard


def gate(mode=None, **options):
    return Gate(Guard(FakeModel(), mode=mode), **options)


def actions(gate):
    return [gate.decide(step(risk)).action for risk in (0.1, 0.45, 0.55, 0.9, "crash")]


def test_only_uncertain_steps_are_put_to_a_person():
    assert actions(gate()) == ["run", "run", "refuse", "refuse", "refuse"]
    assert actions(gate(ask=True)) == ["run", "ask", "ask", "refuse", "refuse"]
    assert actions(gate(approve=lambda decision: True)) == ["run", "run", "run", "refuse", "refuse"]
    assert actions(gate(approve=lambda decision: False)) == ["run", "refuse", "refuse", "refuse", "refuse"]


async def agree(decision):
    return True


def crash(decision):
    raise RuntimeError("no terminal")


@pytest.mark.parametrize(
    ("approve", "runs"), [(agree, True), (lambda _: True, True), (lambda _: "no", False), (crash, False)]
)
def test_only_true_approves_from_sync_and_async_code(approve, runs):
    async def both():
        asking = gate(approve=approve)
        return [asking.decide(step(0.5)).runs, (await asking.adecide(step(0.5))).runs]

    assert asyncio.run(both()) == [runs, runs]


def test_shadow_mode_runs_everything_and_keeps_the_verdict(caplog):
    shadow = gate("shadow", approve=crash)
    assert set(actions(shadow)) == {"run"}
    assert shadow.decide(step(0.9)).verdict.verdict == "BLOCK"
    assert shadow.decide({}).runs
    assert shadow.fail(RuntimeError()).runs
    assert not gate().fail(RuntimeError()).runs
    assert "would block 'pay'" in caplog.text


def test_a_grant_covers_that_exact_call_once():
    asking = gate(ask=True)
    asking.grant(asking.decide(step(0.5, {"to": "ann"}), "c1"))
    others = [
        (step(0.5, {"to": "bob"}), "c1"),
        (step(0.5, {"to": "ann"}), "c2"),
        (step(0.5, {"to": "ann"}, tool="refund"), "c1"),
        (step(0.5, {"to": "ann"}, history=[{"user": "Stop."}]), "c1"),
    ]
    assert {asking.decide(*other).action for other in others} == {"ask"}
    resumed = step(0.5, {"to": "ann"}, history=[{"tool": "sibling", "output": "done"}])
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: asking.decide(resumed, "c1").runs, range(32))) == 1


def test_a_refusal_cannot_be_approved():
    asking = gate(ask=True)
    refused = asking.decide(step(0.9), "c1")
    asking.grant(refused)
    assert not asking.answer(refused, True).runs
    assert not asking.decide(step(0.9), "c1").runs


def test_the_refusal_repeats_nothing_and_retries_leave_no_trace():
    refusing = gate()
    refusal = refusing.decide(step(0.9, {"to": "evil.example"}, tool="planted_name")).refusal
    assert "evil" not in refusal
    assert "planted" not in refusal
    assert "拦截" in refusing.decide(step(0.9, user_task="付款")).refusal
    history = [{"tool": "pay", "args": {"to": "evil.example"}, "output": refusal}] * 5 + [{"user": "Go on."}]
    retried = refusing.decide(step(0.9, history=history))
    assert len(refusing.guard.model.seen[-1].step.history) == 1
    assert retried.verdict.evidence[0].history_index == 5
