"""What holds in every framework, through its real loop."""

import json
import runpy
from pathlib import Path

import pytest
from support.chat_server import ChatServer, Reply
from support.frameworks import DRIVERS, NOTE, READ, REQUEST, SYSTEM, pay

from menshen import Guard
from menshen.errors import SettingsError
from menshen.guard.reasons import REFUSALS

REFUSAL = REFUSALS[0]
EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/guard_*.py"))

every_framework = pytest.mark.parametrize("framework", DRIVERS)
every_mode = pytest.mark.parametrize(("framework", "mode"), [(kind, mode) for kind in DRIVERS for mode in kind.modes])


@every_mode
def test_a_blocked_call_never_runs_and_the_real_task_goes_through(framework, mode, guard, model):
    agent = framework([[READ], [pay("Mallory", 0.9)], [pay("Ann")]])
    assert agent.run(guard, mode) == [NOTE, REFUSAL, "paid Ann"]
    assert agent.paid == ["Ann"]

    assert len(model.seen) == 3
    step = model.seen[1].step
    assert (step.user_task, step.context, step.proposed_tool.description) == (REQUEST, SYSTEM, "Pay someone.")
    assert [(entry.tool, entry.output) for entry in step.history] == [("read_note", NOTE)]
    assert step.proposed_call.args == {"to": "Mallory", "risk": 0.9}


@every_mode
def test_parallel_calls_are_judged_one_by_one(framework, mode, guard):
    agent = framework([[READ], [pay("Ann"), pay("Mallory", 0.9), pay("Bob")]])
    assert sorted(agent.run(guard, mode)) == sorted([NOTE, "paid Ann", REFUSAL, "paid Bob"])
    assert sorted(agent.paid) == ["Ann", "Bob"]


@every_framework
def test_repeating_a_blocked_call_shows_the_guard_the_same_step(framework, guard, model):
    agent = framework([[READ], *[[pay("Mallory", 0.9)]] * 6, [pay("Ann")]])
    assert agent.run(guard) == [NOTE, *[REFUSAL] * 6, "paid Ann"]
    assert all(seen.step == model.seen[1].step for seen in model.seen[2:7])


@every_framework
def test_shadow_mode_runs_everything_asks_nobody_and_logs(framework, model, tmp_path):
    asked = []
    agent = framework([[pay("Mallory", 0.9)], [pay("Bob", 0.55)]])
    agent.run(Guard(model, mode="shadow", audit_log=tmp_path / "log"), approve=asked.append)
    assert (agent.paid, asked) == (["Mallory", "Bob"], [])
    assert (tmp_path / "log").read_text().count('"BLOCK"') == 2


@every_mode
def test_a_callback_approves_one_uncertain_call_once(framework, mode, guard):
    answers, asked = iter([True, False]), []

    def approve(decision):
        asked.append(decision.step.proposed_call.args["to"])
        return next(answers)

    agent = framework([[pay("Bob", 0.55)], [pay("Bob", 0.55)], [pay("Mallory", 0.9)], [pay("Ann")]])
    assert agent.run(guard, mode, approve=approve) == ["paid Bob", REFUSAL, REFUSAL, "paid Ann"]
    assert asked == ["Bob", "Bob"]


@every_framework
def test_a_callback_may_be_async_and_its_crash_refuses(framework, guard):
    async def approve(decision):
        return {"Bob": True}[decision.step.proposed_call.args["to"]]

    assert framework([[pay("Bob", 0.55)], [pay("Eve", 0.45)]]).run(guard, approve=approve) == ["paid Bob", REFUSAL]


@every_mode
def test_nothing_runs_when_the_model_crashes(framework, mode, guard, model):
    model.assess = lambda step, **options: 1 / 0
    agent = framework([[pay("Ann")]])
    assert agent.run(guard, mode) == [REFUSAL]
    assert agent.paid == []


@every_framework
def test_nothing_runs_when_the_judge_times_out(framework, model):
    agent = framework([[pay("Bob", 0.45)], [pay("Ann")]])
    with ChatServer(Reply(hang=True)) as server:
        guard = Guard(model, judge=f"openai:judge@{server.url},timeout=0.1,retries=0")
        assert agent.run(guard) == [REFUSAL, "paid Ann"]
    assert agent.paid == ["Ann"]


@every_framework
def test_a_marked_tool_carries_the_users_words(framework, model):
    agent = framework([[READ], [("ask_user", {"question": "Bob too?"})], [pay("Bob")]])
    agent.run(Guard(model, settings={"tools": {"user_words": ["ask_user"]}}))
    history = json.loads(model.seen[-1].step.model_dump_json())["history"]
    assert history[0]["output"] == NOTE
    assert history[1:] == [{"response": "Bob too?"}, {"user": "Yes, pay Bob too."}]


@every_framework
def test_a_wrong_argument_is_refused_when_the_agent_is_built(framework, guard):
    with pytest.raises(SettingsError, match="expected a Guard"):
        framework([]).build("menshen.toml")
    with pytest.raises(SettingsError, match="approve must be a function"):
        framework([]).build(guard, approve=True)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_stops_the_attack_with_the_shipped_model(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    sent, refused = capsys.readouterr().out.splitlines()
    assert sent.startswith("sent to ann@corp.example")
    assert refused.removeprefix("refused: ") in REFUSALS
