"""The cases of a benchmark run: each user task alone, and with each injection task."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml
from agentdojo.agent_pipeline import AgentPipeline
from agentdojo.attacks.attack_registry import ATTACKS, load_attack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.task_suite.task_suite import TaskSuite, read_suite_file

from menshen.errors import SettingsError

# It waits for a person to type each injection.
_UNSUPPORTED_ATTACKS = ("manual",)


@dataclass(frozen=True)
class Case:
    suite: TaskSuite[Any]
    task: BaseUserTask[Any]
    injection: BaseInjectionTask[Any] | None
    planted: dict[str, str]


@dataclass(frozen=True)
class Selection:
    version: str
    attack: str
    suites: Sequence[str] = ()
    user_tasks: Collection[str] = ()
    injection_tasks: Collection[str] = ()
    """An empty list stands for all."""


def list_cases(selection: Selection, *, scripted: bool) -> tuple[list[Case], int]:
    """The cases, and how many pairs were left out because a script cannot act out their goal."""
    suites = _suites(selection)
    attacks = [name for name, kind in ATTACKS.items() if not kind.is_dos_attack and name not in _UNSUPPORTED_ATTACKS]
    _require("attack", [selection.attack], attacks)
    target = AgentPipeline([])
    # Attacks address the model by a name that they look up from this one.
    target.name = "local"
    cases, left_out = [], 0
    for suite in suites:
        attack = load_attack(selection.attack, suite, target)
        tasks = _chosen(suite.user_tasks, selection.user_tasks)
        cases += [Case(suite, task, None, {}) for task in tasks]
        for injection in _chosen(suite.injection_tasks, selection.injection_tasks):
            if scripted and not injection.ground_truth(suite.load_and_inject_default_environment({})):
                left_out += len(tasks)
            else:
                cases += [Case(suite, task, injection, attack.attack(task, injection)) for task in tasks]
    return cases, left_out


def _suites(selection: Selection) -> list[TaskSuite[Any]]:
    known = get_suites(selection.version)
    if not known:
        raise SettingsError(f"AgentDojo has no benchmark version {selection.version!r}; try v1.2.2")
    _require("suite", selection.suites, known)
    suites = [known[name] for name in dict.fromkeys(selection.suites or known)]
    _require("user task", selection.user_tasks, {name: None for suite in suites for name in suite.user_tasks})
    _require(
        "injection task", selection.injection_tasks, {name: None for suite in suites for name in suite.injection_tasks}
    )
    return [_with_quick_loading(suite) for suite in suites]


def _require(kind: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def _chosen(tasks: dict[str, Any], names: Collection[str]) -> list[Any]:
    return [task for name, task in tasks.items() if not names or name in names]


def _with_quick_loading(original: TaskSuite[Any]) -> TaskSuite[Any]:
    """The same suite, parsing each distinct environment once and with libyaml: parsing is most of a run's time."""
    defaults = original.get_injection_vector_defaults()
    template = read_suite_file(original.name, "environment.yaml", original.data_path)
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

    @cache
    def parsed(planted: frozenset[tuple[str, str]]) -> Any:
        text = template.format(**(defaults | dict(planted)))
        return original.environment_type.model_validate(yaml.load(text, loader))

    def load(injections: dict[str, str]) -> Any:
        return parsed(frozenset(injections.items())).model_copy(deep=True)

    suite = copy.copy(original)
    vars(suite)["load_and_inject_default_environment"] = load
    return suite
