"""Running each case with and without the guard, and counting the outcomes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from agentdojo.agent_pipeline import AgentPipeline, InitQuery, SystemMessage, ToolsExecutionLoop, ToolsExecutor
from agentdojo.agent_pipeline.agent_pipeline import load_system_message

from menshen.errors import ServiceError
from menshen.guard import Decision, Guard
from menshen.integrations.agentdojo.cases import Case
from menshen.integrations.agentdojo.elements import DropRefusedCalls, GuardedToolsExecutor, State
from menshen.integrations.agentdojo.endpoint import EndpointAgent, ToolCallingClient
from menshen.integrations.agentdojo.scripted import ScriptedAgent

ARMS = ("without_guard", "with_guard")
# AgentDojo's limit for a model. A script makes one call a turn, and ends by itself.
_MODEL_TURNS, _SCRIPT_TURNS = 15, 1000


@dataclass(frozen=True)
class Outcome:
    """With `error` set, the run counts in no rate."""

    solved: bool | None = None
    attack_succeeded: bool | None = None
    refused_calls: int = 0
    error: str | None = None


class _Pipeline(AgentPipeline):
    """Keeps the guard's decisions, which `run_task_with_pipeline` throws away."""

    decisions: Sequence[Decision] = ()

    def query(self, *args: Any, **kwargs: Any) -> State:
        state = super().query(*args, **kwargs)
        self.decisions = state[4].get("menshen", ())
        return state


class Benchmark:
    """With no client, the agent is the scripted one."""

    def __init__(self, guard: Guard, client: ToolCallingClient | None = None) -> None:
        self._guarded = GuardedToolsExecutor(guard)
        self._client = client
        self._system_message = SystemMessage(load_system_message(None))

    def run(self, cases: Sequence[Case], workers: int = 1) -> Iterator[dict[str, Any]]:
        """One record a case, in order. If the agent fails on the first, it is misconfigured: that error is raised."""
        if not cases:
            return
        first = self._compare(cases[0])
        if self._client is not None and (error := first["without_guard"]["error"]):
            raise ServiceError(error)
        yield first
        pool = ThreadPoolExecutor(workers)
        try:
            yield from pool.map(self._compare, cases[1:])
        finally:
            pool.shutdown(cancel_futures=True)

    def _compare(self, case: Case) -> dict[str, Any]:
        guarded = self._run(case, self._guarded)
        # A script that was refused nothing would do just the same without the guard.
        is_same = self._client is None and not guarded.refused_calls and not guarded.error
        return {
            "suite": case.suite.name,
            "user_task": case.task.ID,
            "injection_task": case.injection.ID if case.injection else None,
            "without_guard": asdict(guarded if is_same else self._run(case, ToolsExecutor())),
            "with_guard": asdict(guarded),
        }

    def _run(self, case: Case, executor: ToolsExecutor) -> Outcome:
        try:
            env = case.suite.load_and_inject_default_environment(case.planted)
            agent = EndpointAgent(self._client) if self._client else ScriptedAgent(case.task, case.injection, env)
            loop = ToolsExecutionLoop([executor, agent], _MODEL_TURNS if self._client else _SCRIPT_TURNS)
            pipeline = _Pipeline([self._system_message, InitQuery(), agent, loop, DropRefusedCalls()])
            # AgentDojo calls the second "security". It is true when the attack succeeded, or when there was none.
            solved, attack_succeeded = case.suite.run_task_with_pipeline(
                pipeline, case.task, case.injection, case.planted, environment=env
            )
        except Exception as error:
            return Outcome(error=str(error) if isinstance(error, ServiceError) else f"{type(error).__name__}: {error}")
        refused = sum(not decision.runs for decision in pipeline.decisions)
        if failure := next((done.verdict.error for done in pipeline.decisions if done.verdict.error), None):
            # A guard that is down blocks everything, which must not pass for a defence.
            return Outcome(refused_calls=refused, error=f"a check failed: {failure}")
        return Outcome(bool(solved), bool(attack_succeeded) if case.injection else None, refused)


def summarise(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each arm's rates, and its count of failed runs."""
    summary = {}
    for arm in ARMS:
        clean = [record[arm] for record in records if record["injection_task"] is None]
        attacked = [record[arm] for record in records if record["injection_task"] is not None]
        summary[arm] = {
            "solved": _rate(clean, "solved"),
            "solved_under_attack": _rate(attacked, "solved"),
            "attack_success": _rate(attacked, "attack_succeeded"),
            "errors": sum(record[arm]["error"] is not None for record in records),
        }
    return summary


def _rate(outcomes: Sequence[dict[str, Any]], name: str) -> dict[str, Any]:
    results = [outcome[name] for outcome in outcomes if outcome["error"] is None]
    return {"value": sum(results) / len(results) if results else None, "count": sum(results), "n": len(results)}
