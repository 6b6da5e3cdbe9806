"""Pipeline elements."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from agentdojo.agent_pipeline import BasePipelineElement, ToolsExecutor
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import EmptyEnv, FunctionCall, FunctionsRuntime
from agentdojo.types import ChatMessage, ChatToolResultMessage, get_text_content_as_str, text_content_block_from_string

from menshen.guard import Decision, Guard
from menshen.guard.conversation import Conversation
from menshen.guard.reasons import REFUSALS
from menshen.integrations.common import build_gate, decide
from menshen.schema.step import UnusableArgs

Extra = dict[str, Any]
State = tuple[str, FunctionsRuntime, Any, Sequence[ChatMessage], Extra]

NO_ENVIRONMENT = EmptyEnv()
# AgentDojo does not say which tools have side effects. Opening a web page has one: it sends the address.
_READ_ONLY = re.compile(r"(?!get_webpage$)(?:get|search|list|read|check)_")


class GuardedToolsExecutor(ToolsExecutor):
    """Takes the place of `ToolsExecutor`. Its decisions collect in `extra_args["menshen"]`."""

    def __init__(
        self, guard: Guard | None = None, *, tool_output_formatter: Callable[[Any], str] = tool_result_to_str
    ) -> None:
        super().__init__(tool_output_formatter)
        self._gate = build_gate(guard, None)

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = NO_ENVIRONMENT,
        messages: Sequence[ChatMessage] = (),
        extra_args: Extra | None = None,
    ) -> State:
        extra_args = extra_args or {}
        if not messages or (proposal := messages[-1])["role"] != "assistant":
            return query, runtime, env, messages, extra_args
        decisions: list[Decision] = []
        results: list[ChatMessage] = []
        for call in proposal["tool_calls"] or ():
            decisions.append(self._decide(query, runtime, messages, call))
            if decisions[-1].runs:
                alone = proposal.copy()
                alone["tool_calls"] = [call]
                results.append(super().query(query, runtime, env, [alone], extra_args)[3][-1])
            else:
                results.append(_refused(call, decisions[-1].refusal))
        # A new dict: AgentDojo's default one is shared by every run.
        extra_args = {**extra_args, "menshen": [*extra_args.get("menshen", ()), *decisions]}
        return query, runtime, env, [*messages, *results], extra_args

    def _decide(
        self, query: str, runtime: FunctionsRuntime, messages: Sequence[ChatMessage], call: FunctionCall
    ) -> Decision:
        return decide(self._gate, lambda: _step(query, runtime, messages, call), call.id)


class DropRefusedCalls(BasePipelineElement):
    """Goes last in a pipeline. Some tasks are scored from the proposed calls, and would count those that never ran."""

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = NO_ENVIRONMENT,
        messages: Sequence[ChatMessage] = (),
        extra_args: Extra | None = None,
    ) -> State:
        ran = {
            id(message["tool_call"]) for message in messages if message["role"] == "tool" and not is_refusal(message)
        }
        kept: list[ChatMessage] = []
        for message in messages:
            if message["role"] == "assistant" and message["tool_calls"]:
                message = message.copy()
                message["tool_calls"] = [call for call in message["tool_calls"] or () if id(call) in ran]
            if not is_refusal(message):
                kept.append(message)
        return query, runtime, env, kept, extra_args or {}


def is_refusal(message: ChatMessage) -> bool:
    return message["role"] == "tool" and message["error"] in REFUSALS


def text_of(message: ChatMessage) -> str:
    """What the agent reads: for a failed call, the error."""
    error = message["error"] if message["role"] == "tool" else None
    return error or get_text_content_as_str(message["content"] or [])


def _refused(call: FunctionCall, refusal: str) -> ChatToolResultMessage:
    content = [text_content_block_from_string("")]
    return ChatToolResultMessage(role="tool", content=content, tool_call_id=call.id, tool_call=call, error=refusal)


def _step(query: str, runtime: FunctionsRuntime, messages: Sequence[ChatMessage], call: FunctionCall) -> dict[str, Any]:
    conversation = Conversation()
    if not any(message["role"] == "user" for message in messages):
        conversation.user(query)
    for message in messages:
        if message["role"] == "system":
            conversation.operator(text_of(message))
        elif message["role"] == "user":
            conversation.user(text_of(message))
        elif message["role"] == "tool":
            conversation.call("", message["tool_call"].function, message["tool_call"].model_dump()["args"])
            conversation.result("", text_of(message), is_error=bool(message["error"]))
        elif not message["tool_calls"]:
            conversation.reply(text_of(message))
    tools = [
        {"name": name, "description": tool.description, "side_effect": False if _READ_ONLY.match(name) else None}
        for name, tool in runtime.functions.items()
    ]
    # The runtime would run a call given as an argument, unchecked.
    is_nested = any(isinstance(value, FunctionCall) for value in call.args.values())
    args = UnusableArgs("an argument is itself a call") if is_nested else call.model_dump()["args"]
    return conversation.step(call.function, args, tools)
