"""The work of each checking route: a body in, verdicts out. A malformed body raises `InputError`."""

from typing import Any

from menshen.errors import InputError
from menshen.guard import Guard
from menshen.guard.messages import read_conversation, read_tools
from menshen.schema import Verdict, to_step
from menshen.schema.limits import SURROGATE, screen
from menshen.server.bodies import (
    MAX_BATCH,
    BatchAnswer,
    BatchRequest,
    MessagesAnswer,
    MessagesRequest,
    Options,
    read_object,
    validated,
)
from menshen.server.metrics import Metrics
from menshen.server.trace import Trace, trace_of

_MOST_COPIES = 16
"""Of a body as large as the limit allows. A smaller body may have more pending calls."""


class UnreadableStep(InputError):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.error)
        self.verdict = verdict


class Checks:
    def __init__(self, guard: Guard, metrics: Metrics) -> None:
        self._guard, self._metrics = guard, metrics
        self._limits = guard.settings.limits

    def one(self, body: bytes) -> Verdict:
        data = read_object(body)
        options = validated(Options, {"explain": data.pop("explain", None)})
        return options.shape(self._check(data))

    def traced(self, body: bytes) -> Trace:
        data = read_object(body)
        return trace_of(self._check(data), to_step(data, self._limits))

    def batch(self, body: bytes) -> BatchAnswer:
        request = validated(BatchRequest, read_object(body))
        return BatchAnswer(verdicts=self._check_many(request.steps, request))

    def messages(self, body: bytes) -> MessagesAnswer:
        data = read_object(body)
        screen(data, self._limits)
        request = validated(MessagesRequest, data)
        conversation = read_conversation(request.messages, system=request.system)
        # Counted first: each call's step has its own copy of the history and the tools.
        most = min(MAX_BATCH, _MOST_COPIES * self._limits.max_bytes // len(body))
        if len(conversation._open) > most:
            raise InputError(f"messages: more than {most} calls have no result yet, too many for a body of this size")
        steps = conversation.pending_steps(read_tools(request.tools))
        if any(SURROGATE.search(call_id) for call_id in steps):
            raise InputError("messages: a call id holds a lone surrogate, which is not text")
        verdicts = self._check_many(list(steps.values()), request)
        return MessagesAnswer(verdicts=dict(zip(steps, verdicts, strict=True)))

    def _check(self, data: dict[str, Any]) -> Verdict:
        verdict = self._guard.check(data)
        self._metrics.count_check(verdict)
        if verdict.error:
            # Read again only now, to tell the caller's fault from ours.
            try:
                to_step(data, self._limits)
            except InputError:
                raise UnreadableStep(verdict) from None
        return verdict

    def _check_many(self, steps: list[Any], options: Options) -> list[Verdict]:
        verdicts = self._guard.check_many(steps)
        for verdict in verdicts:
            self._metrics.count_check(verdict)
        return [options.shape(verdict) for verdict in verdicts]
