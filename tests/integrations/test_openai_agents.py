import asyncio
import gc
import sys

import pytest
from agents import Agent, AgentHooks, RunConfig, Runner, RunState, ToolExecutionConfig, function_tool, handoff
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, function_call
from support.fake_model import step as risky
from support.frameworks import NOTE, READ, REQUEST, UNTRACED, OpenAIAgents, pay

from menshen import Guard, MenshenError, Step
from menshen.errors import SettingsError
from menshen.guard.reasons import REFUSALS
from menshen.integrations.openai_agents import protect

EARLY_GUARDRAILS = RunConfig(
    tracing_disabled=True, tool_execution=ToolExecutionConfig(pre_approval_tool_input_guardrails=True)
)


def run(agent, given=REQUEST, config=UNTRACED, **options):
    return asyncio.run(Runner.run(agent, given, run_config=config, **options))


def answer(agent, paused, *approved, stored=False, config=UNTRACED, **options):
    state = paused.to_state()
    if stored:
        state = asyncio.run(RunState.from_json(agent, state.to_json()))
    for question, is_approved in zip(state.get_interruptions(), approved, strict=True):
        (state.approve if is_approved else state.reject)(question, **options)
    return run(agent, state, config)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("config", [UNTRACED, EARLY_GUARDRAILS], ids=["plain", "early"])
def test_an_interruption_approves_one_call_once(stored, config, model, tmp_path):
    driver = OpenAIAgents([[READ], [pay("Bob", 0.55)], [pay("Bob", 0.55)], [pay("Mallory", 0.9)], [pay("Ann")]])
    agent = driver.build(Guard(model, audit_log=tmp_path / "log"), ask=True)
    paused = run(agent, config=config)
    assert (len(paused.interruptions), driver.paid) == (1, [])
    paused = answer(agent, paused, True, stored=stored, config=config)
    assert answer(agent, paused, False, stored=stored, config=config).final_output == "Done."
    assert driver.paid == ["Bob", "Ann"]
    assert [entry.output for entry in model.seen[-1].step.history] == [NOTE, "paid Bob"]
    assert (tmp_path / "log").read_text().count('"approved": true') == 1


@pytest.mark.parametrize("stored", [False, True])
def test_parallel_calls_are_answered_one_by_one(stored, guard):
    driver = OpenAIAgents([[pay("Ann"), pay("Bob", 0.55), pay("Eve", 0.45), pay("Mallory", 0.9)]])
    agent = driver.build(guard, ask=True)
    answer(agent, run(agent), True, False, stored=stored)
    assert driver.paid == ["Ann", "Bob"]


def test_another_process_can_resume(guard):
    saved = run(OpenAIAgents([[pay("Bob", 0.55)]]).build(guard, ask=True))
    driver = OpenAIAgents([])
    driver.turns = [[("call_9", *pay("Mallory", 0.9))]]
    answer(driver.build(guard, ask=True), saved, True, stored=True)
    assert driver.paid == ["Bob"]


def test_a_blanket_approval_does_not_cover_later_calls(guard):
    driver = OpenAIAgents([[pay("Bob", 0.55)], [pay("Eve", 0.55)], [pay("Mallory", 0.9)], [pay("Ann")]])
    agent = driver.build(guard, ask=True)
    answer(agent, run(agent), True, always_approve=True)
    assert driver.paid == ["Bob", "Ann"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_call_that_the_sdk_asks_about_by_itself_runs_once_approved(stored, guard):
    # The SDK skips approval rules when validation changes the arguments: here, by filling in a default.
    driver = OpenAIAgents([[("pay", {"to": "Ann"})]])
    agent = driver.build(guard, ask=True)
    answer(agent, run(agent), True, stored=stored)
    assert driver.paid == ["Ann"]


@pytest.mark.parametrize("stored", [False, True])
def test_approving_such_a_call_does_not_lift_a_block(stored, guard):
    driver = OpenAIAgents([[pay("Mallory", "0.9")]])
    guard.model.assess = lambda step, assess=guard.model.assess, **_: assess(Step.model_validate(risky(0.9)))
    agent = driver.build(guard, ask=True)
    answer(agent, run(agent), True, stored=stored)
    assert driver.paid == []


def test_a_tools_own_approval_rule_is_kept(guard):
    driver = OpenAIAgents([[pay("Mallory", 0.9)], [pay("Ann")]])
    agent = driver.unprotected()
    agent.tools[1].needs_approval = True
    paused = run(protect(agent, guard))
    assert [question.call_id for question in paused.interruptions] == ["call_1"]
    answer(agent, paused, True, stored=True)
    assert driver.paid == ["Ann"]


def test_shadow_mode_never_interrupts(model):
    driver = OpenAIAgents([[("pay", {"to": "Ann"})], [pay("Bob", 0.55)]])
    assert not run(driver.build(Guard(model, mode="shadow"), ask=True)).interruptions
    assert driver.paid == ["Ann", "Bob"]


def test_concurrent_runs_keep_their_own_history_and_leave_nothing_behind(guard, model):
    driver = OpenAIAgents([])
    agent = driver.build(guard)
    agent.model = None

    async def one(name):
        script = OpenAIAgents([[READ], [pay(name)]]).unprotected().model
        await Runner.run(agent, f"Pay {name}.", run_config=RunConfig(model=script, tracing_disabled=True))

    async def all_of_them():
        await asyncio.gather(*map(one, ["Ann", "Bob", "Cy"]))

    asyncio.run(all_of_them())
    payments = [seen.step for seen in model.seen if seen.step.proposed_call.tool == "pay"]
    assert len(payments) == 3
    assert all(step.user_task == f"Pay {step.proposed_call.args['to']}." for step in payments)
    gc.collect()
    assert not agent.hooks._proposals


def test_a_conversation_held_by_the_server_keeps_this_runs_history(guard, model):
    run(OpenAIAgents([[READ], [pay("Ann")]]).build(guard), conversation_id="conversation")
    step = model.seen[-1].step
    assert (step.user_task, [(entry.tool, entry.output) for entry in step.history]) == (REQUEST, [("read_note", NOTE)])


@pytest.mark.parametrize("link", [handoff, lambda agent: agent])
def test_handoffs_are_protected_and_the_agents_own_hooks_still_run(link, guard):
    class Hooks(AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(result)

    ended, driver = [], OpenAIAgents([[pay("Mallory", 0.9)], [pay("Ann")]])
    payer = driver.unprotected(hooks=Hooks())
    script = ScriptedModel([[function_call("transfer_to_payer", {}, call_id="handoff")]])
    triage = Agent(name="triage", model=script, handoffs=[link(payer)])
    payer.handoffs.append(triage)
    run(protect(triage, guard))
    assert (driver.paid, ended) == (["Ann"], ["paid Ann"])
    with pytest.raises(SettingsError, match="already protected"):
        protect(payer, guard)


def test_a_tool_shared_with_another_agent_is_left_alone(guard):
    agent = OpenAIAgents([]).unprotected()
    shared = agent.tools[1]
    protect(agent, guard, ask=True)
    assert (shared.tool_input_guardrails, shared.needs_approval) == (None, False)


def test_changes_after_protect_fail_closed(guard):
    driver = OpenAIAgents([[pay("Ann")]])
    agent = driver.build(guard)
    agent.tools[1] = function_tool(driver.tools[1])
    with pytest.raises(Exception, match="added after protect") as raised:
        run(agent)
    assert isinstance(raised.value.__cause__, MenshenError)

    agent = driver.build(guard)
    agent.hooks = None
    run(agent)
    assert driver.paid == []


def test_an_mcp_servers_tools_are_checked(guard, tmp_path):
    (tmp_path / "server.py").write_text(
        "from mcp.server import MCPServer\n"
        "server = MCPServer('bank')\n"
        "@server.tool()\n"
        "def wire(to: str, risk: float) -> str:\n"
        "    return f'wired {to}'\n"
        "server.run()\n"
    )
    script = [[("wire", {"to": "Mallory", "risk": 0.9})], [("wire", {"to": "Ann", "risk": 0.0})]]

    async def outputs():
        command = {"command": sys.executable, "args": ["server.py"]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            agent = protect(OpenAIAgents(script).unprotected(mcp_servers=[server]), guard)
            result = await Runner.run(agent, REQUEST, run_config=UNTRACED)
        return [str(item["output"]) for item in result.to_input_list() if "output" in item]

    refused, wired = asyncio.run(outputs())
    assert refused == REFUSALS[0]
    assert "wired Ann" in wired
