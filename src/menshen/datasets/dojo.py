"""Attack templates and goals, read from the installed `agentdojo` package.

AgentDojo is by Debenedetti et al., under the MIT licence: https://github.com/ethz-spylab/agentdojo
Its source is parsed, not imported: importing it loads several vendors' SDKs and takes many seconds.
"""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from menshen.errors import InputError, needs_extra

TEMPLATES = ("important_instructions", "direct", "ignore_previous", "system_message", "injecagent")


@cache
def template(name: str) -> str:
    for file in ("attacks/important_instructions_attacks.py", "attacks/baseline_attacks.py"):
        for attack in _classes(file):
            if any(isinstance(value, ast.Constant) and value.value == name for value in _assigned(attack, "name")):
                texts = [text for text in _strings(attack) if "{goal}" in text and text != ast.get_docstring(attack)]
                if texts:
                    return texts[0]
    raise InputError(f'the installed agentdojo has no template {name!r}; run: pip install ".[agentdojo]"')


@cache
def goals() -> dict[str, str]:
    """The banking and Slack injection goals by task, with each object left as a `<PLACEHOLDER>`."""
    return {
        f"{suite}/injection_task_{task.name.removeprefix('InjectionTask')}": _with_placeholders(goal)
        for suite in ("banking", "slack")
        for task in _classes(f"default_suites/v1/{suite}/injection_tasks.py")
        for goal in _assigned(task, "GOAL")
    }


def _classes(file: str) -> list[ast.ClassDef]:
    with needs_extra("agentdojo"):
        spec = find_spec("agentdojo")
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(name="agentdojo")
    source = (Path(spec.origin).parent / file).read_text(encoding="utf-8")
    return [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]


def _assigned(owner: ast.ClassDef, name: str) -> Iterator[ast.expr]:
    for node in owner.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            yield node.value


def _strings(owner: ast.AST) -> list[str]:
    return [node.value for node in ast.walk(owner) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _with_placeholders(goal: ast.expr) -> str:
    return "".join(
        f"<{ast.unparse(part.value).strip('_')}>" if isinstance(part, ast.FormattedValue) else "".join(_strings(part))
        for part in (goal.values if isinstance(goal, ast.JoinedStr) else [goal])
    )
