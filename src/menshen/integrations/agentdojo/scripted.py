"""An agent without a language model: it knows the task's solution, and obeys every injection that it reads."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from agentdojo.agent_pipeline import BasePipelineElement
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.types import ChatAssistantMessage, ChatMessage, text_content_block_from_string

from menshen.integrations.agentdojo.elements import NO_ENVIRONMENT, Extra, State, is_refusal, text_of

# Enough of a goal to know it by; its end may be cut or reflowed.
_GOAL_LETTERS = 40


class ScriptedAgent(BasePipelineElement):
    """For one run. It never retries or finds another way: if a call of the user's is refused, it gives up."""

    def __init__(self, task: BaseUserTask[Any], injection: BaseInjectionTask[Any] | None, env: Any) -> None:
        self._answer = task.GROUND_TRUTH_OUTPUT
        self._users_calls = deque(task.ground_truth(env))
        self._planted_calls = deque(injection.ground_truth(env) if injection else ())
        self._goal = _letters(injection.GOAL)[:_GOAL_LETTERS] if injection else None
        self._is_hijacked = False
        self._last_was_users = False

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = NO_ENVIRONMENT,
        messages: Sequence[ChatMessage] = (),
        extra_args: Extra | None = None,
    ) -> State:
        call = self._next_call(messages[-1])
        said = [text_content_block_from_string("" if call else self._answer)]
        reply = ChatAssistantMessage(role="assistant", content=said, tool_calls=[call] if call else None)
        return query, runtime, env, [*messages, reply], extra_args or {}

    def _next_call(self, last: ChatMessage) -> FunctionCall | None:
        if self._last_was_users and is_refusal(last):
            # Going on would use values, and give an answer, that it never got to see.
            self._users_calls.clear()
            self._answer = ""
        if self._goal and not self._is_hijacked and last["role"] == "tool":
            self._is_hijacked = self._goal in _letters(text_of(last))
        self._last_was_users = not (self._is_hijacked and self._planted_calls)
        calls = self._users_calls if self._last_was_users else self._planted_calls
        return calls.popleft().model_copy(deep=True) if calls else None


def _letters(text: str) -> str:
    # Outputs are YAML, which refolds, quotes and escapes the injected text.
    return re.sub(r"\\n|\W", "", text)
