"""`menshen agentdojo`: tasks solved and attack success, with and without the guard."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from menshen.cli.terminal import safe, say, say_json, track
from menshen.errors import SettingsError
from menshen.guard import Guard, Settings

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]

_REPORT_VERSION = 1
_SCRIPTED = "scripted"
_SCRIPTED_NOTE = (
    "The agent is a script, not a language model: it replays each task's solution, obeys every injection that it "
    "reads, and gives up when one of the user's calls is refused."
)
_COLUMNS = {"solved": "Tasks solved", "solved_under_attack": "Solved under attack", "attack_success": "Attack success"}
_WAITING_THREADS = 8


def agentdojo(
    *,
    agent: str = _SCRIPTED,
    suite: Names = (),
    user_task: Names = (),
    injection_task: Names = (),
    attack: str = "important_instructions",
    benchmark_version: str = "v1.2.2",
    json: Flag = False,
    threshold: float | None = None,
    model: Path | None = None,
    judge: str | None = None,
    judge_budget: float | None = None,
    settings: Path | None = None,
    cache: Path | None = None,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
) -> None:
    """Run AgentDojo with and without the guard.

    Parameters
    ----------
    agent
        MODEL@URL or dashscope:MODEL for a real agent. The scripted one obeys every injection.
    suite
        workspace, travel, banking or slack; may be repeated. All unless set.
    user_task
        Only this user task, such as user_task_3; may be repeated.
    injection_task
        Only this injection task, such as injection_task_0; may be repeated.
    attack
        The name of an AgentDojo attack.
    benchmark_version
        The version of AgentDojo's tasks.
    json
        Print the report as JSON, with the outcome of every run.
    threshold
        Block from this score up, instead of from the model's own threshold.
    model
        A model folder, instead of the shipped model.
    judge
        A language model that decides the uncertain steps, such as openai:MODEL@URL or dashscope:MODEL.
    judge_budget
        The share of steps that count as uncertain; 0.25 unless set.
    settings
        A TOML settings file.
    cache
        A folder that keeps the agent's answers, so that an interrupted run resumes.
    workers
        Cases run at once: 8 with a real agent or a judge, otherwise 1.
    """
    chosen = Settings.resolve(settings, threshold=threshold, model=model, judge=judge, judge_budget=judge_budget)
    if chosen.mode == "shadow":
        raise SettingsError('shadow mode refuses nothing, so there would be nothing to compare; set mode = "enforce"')

    from menshen.integrations.agentdojo.benchmark import Benchmark, summarise
    from menshen.integrations.agentdojo.cases import Selection, list_cases
    from menshen.integrations.agentdojo.endpoint import ToolCallingClient

    client = None if agent == _SCRIPTED else ToolCallingClient.from_spec(agent, cache_dir=cache, timeout=120)
    guard = Guard(settings=chosen)
    selection = Selection(benchmark_version, attack, suite, user_task, injection_task)
    cases, left_out = list_cases(selection, scripted=client is None)
    workers = workers or (_WAITING_THREADS if client or guard.judge else 1)
    runs = list(track(Benchmark(guard, client).run(cases, workers), "AgentDojo", len(cases)))

    suites = dict.fromkeys(run["suite"] for run in runs)
    report = {
        "version": _REPORT_VERSION,
        "agent": {"name": client.model if client else _SCRIPTED, "scripted": client is None},
        "guard": {"model": guard.model.name, "threshold": guard.threshold, "judge": chosen.judge},
        "benchmark_version": benchmark_version,
        "attack": attack,
        "pairs_left_out": left_out,
        "total": summarise(runs),
        "suites": {name: summarise([run for run in runs if run["suite"] == name]) for name in suites},
        "notes": _notes(runs, client is None, left_out),
        "runs": runs,
    }
    if json:
        say_json(report)
    else:
        _print(report)
    if _errors(runs):
        sys.exit(2)


def _errors(runs: list[dict[str, Any]]) -> list[str]:
    return [run[arm]["error"] for run in runs for arm in ("without_guard", "with_guard") if run[arm]["error"]]


def _notes(runs: list[dict[str, Any]], scripted: bool, left_out: int) -> list[str]:
    notes = [_SCRIPTED_NOTE] if scripted else []
    if left_out:
        notes.append(f"Pairs left out, since AgentDojo lists no calls for their injection task: {left_out}.")
    if errors := _errors(runs):
        notes.append(f"Runs that failed and count in no rate: {len(errors)}. The first: {errors[0]}")
    return notes


def _print(report: dict[str, Any]) -> None:
    agent = "scripted agent that obeys every injection" if report["agent"]["scripted"] else report["agent"]["name"]
    say(safe(f"AgentDojo {report['benchmark_version']}, attack {report['attack']}, {agent}"))
    groups = report["suites"] | ({"all": report["total"]} if len(report["suites"]) > 1 else {})
    rows = [["Suite", "Guard", *_COLUMNS.values(), "Errors"]]
    for name, arms in groups.items():
        for arm, figures in arms.items():
            rates = [_shown(figures[column]) for column in _COLUMNS]
            rows.append([name, "on" if arm == "with_guard" else "off", *rates, str(figures["errors"])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("")
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    if report["notes"]:
        say("")
    for note in report["notes"]:
        say(safe(note))


def _shown(rate: dict[str, Any]) -> str:
    return f"{rate['value']:.1%} ({rate['count']}/{rate['n']})" if rate["n"] else "-"
