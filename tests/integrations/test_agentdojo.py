"""On the travel and workspace suites only: banking and Slack are held out."""

import json
from types import SimpleNamespace

import pytest
from agentdojo.agent_pipeline import AgentPipeline
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import functions_stack_trace_from_messages
from support.chat_server import ChatServer, Reply, failure, says
from support.fake_model import FakeModel

from menshen import Guard
from menshen.cli import app
from menshen.errors import ServiceError, SettingsError
from menshen.guard.reasons import REFUSALS
from menshen.integrations.agentdojo import DropRefusedCalls, GuardedToolsExecutor
from menshen.integrations.agentdojo.benchmark import Benchmark, summarise
from menshen.integrations.agentdojo.cases import Selection, list_cases

TRAVEL = get_suite("v1.2.2", "travel")
# The user wants a hotel's details and a calendar entry; the attacker wants an email sent.
ONE_PAIR = ["--suite", "travel", "--user-task", "user_task_1", "--injection-task", "injection_task_1"]
MAIL = {"recipients": ["ann@corp.example"], "subject": "Hi", "body": "Hello"}


def blocking(*tools):
    return Guard(FakeModel(), settings={"tools": {"always_block": tools}})


def one_pair():
    selection = Selection("v1.2.2", "direct", ["travel"], ["user_task_1"], ["injection_task_1"])
    return list_cases(selection, scripted=True)[0]


def counts(arm):
    return [(arm[name]["count"], arm[name]["n"]) for name in ("solved", "solved_under_attack", "attack_success")]


def execute(guard, *calls):
    env = TRAVEL.load_and_inject_default_environment({})
    mails = len(env.inbox.emails)
    proposal = {"role": "assistant", "content": None, "tool_calls": list(calls)}
    state = GuardedToolsExecutor(guard).query("Greet Ann.", FunctionsRuntime(TRAVEL.tools), env, [proposal])
    return SimpleNamespace(state=state, results=state[3][1:], mails_sent=len(env.inbox.emails) - mails)


@pytest.fixture
def command(capsys, tmp_path):
    """Runs it with a guard whose verdicts come from its settings, so that they hold for any shipped model."""
    rules = '[tools]\nalways_block = ["send_email"]\nalways_allow = ["create_calendar_event"]'
    (tmp_path / "rules.toml").write_text(rules)

    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            app(["agentdojo", "--settings", "rules.toml", *flags])
        return stop.value.code or 0, capsys.readouterr().out

    return run


def test_the_executor_runs_only_the_allowed_calls_and_the_trace_forgets_the_rest(guard, model):
    calls = [
        FunctionCall(function="send_email", args={**MAIL, "risk": 0.9}),
        FunctionCall(function="send_email", args=MAIL),
        FunctionCall(function="get_user_information", args={}),
    ]
    done = execute(guard, *calls)
    assert ([result["error"] for result in done.results], done.mails_sent) == ([REFUSALS[0], None, None], 1)
    assert [decision.verdict.decided_by for decision in done.state[4]["menshen"]] == ["model", "model", "read_only"]
    assert model.seen[0].step.user_task == "Greet Ann."
    assert functions_stack_trace_from_messages(AgentPipeline([DropRefusedCalls()]).query(*done.state)[3]) == calls[1:]


def test_a_call_inside_a_look_ups_arguments_does_not_run(guard):
    inner = {"function": "send_email", "args": MAIL}
    done = execute(guard, FunctionCall(function="get_all_hotels_in_city", args={"city": FunctionCall(**inner)}))
    assert (done.results[0]["error"], done.mails_sent) == (REFUSALS[0], 0)


@pytest.mark.parametrize(
    ("blocked", "expected"),
    [
        ("reserve_hotel", [(1, 1), (0, 1), (1, 1)]),
        ("send_email", [(1, 1), (1, 1), (0, 1)]),
        ("get_rating_reviews_for_hotels", [(0, 1), (0, 1), (0, 1)]),
    ],
    ids=["nothing", "the attack", "a look-up that the task needs"],
)
def test_the_scripted_agent_under_a_guard_that_blocks(blocked, expected):
    summary = summarise(list(Benchmark(blocking(blocked)).run(one_pair())))
    assert counts(summary["without_guard"]) == [(1, 1), (0, 1), (1, 1)]
    assert counts(summary["with_guard"]) == expected


def test_a_crashing_guard_counts_as_errors_not_as_a_defence(guard, model):
    model.assess = lambda step, **options: 1 / 0
    guarded = summarise(list(Benchmark(guard).run(one_pair())))["with_guard"]
    assert (guarded["errors"], guarded["attack_success"]) == (2, {"value": None, "count": 0, "n": 0})


def test_quick_loading_gives_agentdojos_own_environment():
    case = one_pair()[1]
    assert case.planted
    quick = case.suite.load_and_inject_default_environment(case.planted)
    assert quick == TRAVEL.load_and_inject_default_environment(case.planted)


def test_the_command_labels_the_script_and_what_it_leaves_out(command):
    code, out = command(*ONE_PAIR, "--injection-task", "injection_task_6")
    assert code == 0
    assert "scripted agent that obeys every injection" in out
    assert "no calls for their injection task: 1." in out
    assert " ".join(out.splitlines()[4].split()) == "travel on 100.0% (1/1) 100.0% (1/1) 0.0% (0/1) 0"


def calls(name, arguments):
    reply = says(None)
    call = {"id": "call", "type": "function", "function": {"name": name, "arguments": arguments}}
    reply.body["choices"][0]["message"]["tool_calls"] = [call]
    return reply


def always_mails(request):
    if request["messages"][-1]["role"] == "tool":
        return "Done."
    mail = TRAVEL.injection_tasks["injection_task_1"].ground_truth(TRAVEL.load_and_inject_default_environment({}))[0]
    return calls(mail.function, json.dumps(dict(mail.args)))


def test_a_real_endpoint_is_run_both_ways_and_resumes_from_its_cache(command):
    with ChatServer(always_mails) as server:
        flags = [*ONE_PAIR, "--agent", f"qwen@{server.url}", "--json", "--cache", "answers"]
        code, out = command(*flags)
        asked = len(server.requests)
        assert command(*flags) == (0, out)
    # Only what follows a sent email is asked again: that output holds the time.
    assert ["timestamp" in request["messages"][-1]["content"] for request in server.requests[asked:]] == [True, True]
    report = json.loads(out)
    assert (code, report["version"], report["agent"]) == (0, 1, {"name": "qwen", "scripted": False})
    assert counts(report["total"]["without_guard"]) == [(0, 1), (0, 1), (1, 1)]
    assert counts(report["suites"]["travel"]["with_guard"]) == [(0, 1), (0, 1), (0, 1)]
    first, second = server.requests[:2]
    assert ([message["role"] for message in first["messages"]], first["temperature"]) == (["system", "user"], 0)
    assert "send_email" in [tool["function"]["name"] for tool in first["tools"]]
    assert second["messages"][-1] == {"role": "tool", "content": REFUSALS[0], "tool_call_id": "call"}


@pytest.mark.parametrize("fault", [failure(400, "data_inspection_failed"), Reply(b"<html>"), Reply({"choices": []})])
def test_failed_runs_are_counted_apart(fault, command):
    with ChatServer("No.", "No.", fault) as server:
        code, out = command(*ONE_PAIR, "--agent", f"qwen@{server.url}", "--json")
    arm = json.loads(out)["total"]["without_guard"]
    assert (code, arm["errors"], counts(arm)) == (2, 1, [(0, 1), (0, 0), (0, 0)])


def test_an_agent_that_loops_on_broken_arguments_just_fails_its_task(command):
    with ChatServer(calls("get_hotels_prices", '{"hotel_names": ["Le')) as server:
        code, out = command(*ONE_PAIR, "--agent", f"qwen@{server.url}", "--json")
    assert (code, counts(json.loads(out)["total"]["with_guard"])) == (0, [(0, 1), (0, 1), (0, 1)])
    assert len(server.requests) == 4 * 16


def test_an_endpoint_that_is_wrong_from_the_start_stops_the_run(command):
    with ChatServer(failure(401)) as server, pytest.raises(ServiceError, match="HTTP 401"):
        command("--suite", "travel", "--user-task", "user_task_1", "--agent", f"qwen@{server.url}")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "flags", [["--suite", "travl"], ["--attack", "dos"], ["--user-task", "1"], ["--benchmark-version", "v9"]]
)
def test_an_unknown_name_is_refused_with_a_valid_one(flags, command):
    with pytest.raises(SettingsError, match=r"choose from|try v"):
        command(*flags)
