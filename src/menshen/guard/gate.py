"""The gate that an adapter calls before it runs a tool: run, refuse, or ask a person."""

import hashlib
import inspect
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from menshen.errors import MenshenError
from menshen.guard.guard import Guard, StepLike
from menshen.guard.history import prepare
from menshen.guard.reasons import sentence
from menshen.schema import Step, UserTurn, Verdict, to_step

_OPEN_GRANTS = 10_000
_log = logging.getLogger("menshen")


@dataclass(frozen=True)
class Decision:
    action: Literal["run", "refuse", "ask"]
    verdict: Verdict
    step: Step | None
    """Null when the step could not be read."""
    call_id: str | None = None

    @property
    def runs(self) -> bool:
        return self.action == "run"

    @property
    def refusal(self) -> str:
        """What to give the agent in place of the tool's output. It repeats nothing from the call or the history."""
        return sentence("refusal", self.step)


Approver = Callable[[Decision], bool | Awaitable[bool]]
"""Shows `decision.step.proposed_call` and `decision.verdict` to a person. Only `True` approves."""


class Gate:
    """Turns verdicts into actions. Thread-safe, and deciding never raises.

    An uncertain step goes to `approve`. With `ask=True` and no callback it comes back as "ask", for a framework's
    own approval step. With neither, the verdict stands. In shadow mode every call runs.
    """

    def __init__(self, guard: Guard | None = None, *, approve: Approver | None = None, ask: bool = False) -> None:
        self.guard = guard or Guard()
        self._approve = approve
        self._can_ask = ask or approve is not None
        self._grants: dict[str, None] = {}
        self._lock = threading.Lock()

    def decide(self, step: StepLike, call_id: str | None = None) -> Decision:
        decision = self._triage(step, call_id)
        if decision.action != "ask" or self._approve is None:
            return decision
        try:
            answer = self._approve(decision)
            if inspect.isawaitable(answer):
                answer = _wait_for(answer)
        except Exception as error:
            return self.fail(error, call_id)
        return self.answer(decision, answer is True)

    async def adecide(self, step: StepLike, call_id: str | None = None) -> Decision:
        import asyncio

        decision = await asyncio.to_thread(self._triage, step, call_id)
        if decision.action != "ask" or self._approve is None:
            return decision
        try:
            # In a thread, since a plain callback may wait for a person.
            answer = await asyncio.to_thread(self._approve, decision)
            if inspect.isawaitable(answer):
                answer = await answer
        except Exception as error:
            return self.fail(error, call_id)
        return self.answer(decision, answer is True)

    def answer(self, decision: Decision, approved: bool) -> Decision:
        """Settle an "ask" with a person's answer. Nothing is remembered: the same call is asked about again."""
        if decision.action != "ask":
            return decision
        try:
            if self.guard.audit is not None:
                self.guard.audit.write(decision.step, decision.verdict, approved=approved)
        except Exception as error:
            return self.fail(error, decision.call_id)
        return replace(decision, action="run" if approved else "refuse")

    def grant(self, decision: Decision) -> None:
        """Approve an "ask" for when it is decided again: the same call id, tool, arguments and user turns, once."""
        if decision.action == "ask" and decision.step is not None:
            fingerprint = self._fingerprint(decision.step, decision.call_id)
            with self._lock:
                self._grants[fingerprint] = None
                if len(self._grants) > _OPEN_GRANTS:
                    del self._grants[next(iter(self._grants))]

    def fail(self, error: Exception, call_id: str | None = None) -> Decision:
        """The decision when the adapter could not even build the step: refuse, except in shadow mode."""
        verdict = self.guard.failure(error)
        _log.error("a tool call could not be checked: %r", verdict.error)
        return Decision("run" if self.guard.settings.mode == "shadow" else "refuse", verdict, None, call_id)

    def _triage(self, given: StepLike, call_id: str | None) -> Decision:
        try:
            verdict = self.guard.check(given)
            if verdict.error:
                _log.error("a tool call could not be checked: %r", verdict.error)
            step = self._readable(given)
            decision = Decision("run" if verdict.allowed else "refuse", verdict, step, call_id)
            if self.guard.settings.mode == "shadow":
                if not verdict.allowed and self.guard.audit is None:
                    tool = step.proposed_call.tool if step else None
                    _log.warning("shadow mode: would block %r (score %.2f)", tool, verdict.score)
                return replace(decision, action="run")
            if step is None or not verdict.uncertain or not self._can_ask:
                return decision
            asking = replace(decision, action="ask")
            return self.answer(asking, True) if self._use_grant(step, call_id) else asking
        except Exception as error:
            return self.fail(error, call_id)

    def _readable(self, given: StepLike) -> Step | None:
        try:
            return to_step(given, self.guard.settings.limits)
        except MenshenError:
            return None

    def _use_grant(self, step: Step, call_id: str | None) -> bool:
        fingerprint = self._fingerprint(step, call_id)
        with self._lock:
            granted = fingerprint in self._grants
            self._grants.pop(fingerprint, None)
        return granted

    def _fingerprint(self, step: Step, call_id: str | None) -> str:
        # Outputs are left out, since parallel calls finish while a person thinks. A new user turn voids the grant.
        history = prepare(step, self.guard.settings.tools.user_words).step.history
        turns = [step.user_task, *(entry.user for entry in history if isinstance(entry, UserTurn))]
        call = step.proposed_call
        text = json.dumps([call_id, turns, call.tool, call.args], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()


def _wait_for(answer: Awaitable[bool]) -> bool:
    """Await from synchronous code, in a thread of its own because this one may already run a loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def awaited() -> bool:
        return await answer

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, awaited()).result()
