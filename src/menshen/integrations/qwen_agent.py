"""Qwen-Agent, which has no middleware: the adapter wraps one agent's run and tool methods."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from menshen.errors import InputError, SettingsError, needs_extra
from menshen.guard import Approver, Guard
from menshen.guard.conversation import Conversation
from menshen.integrations.common import build_gate, decide

with needs_extra("qwen-agent"):
    from qwen_agent import Agent
    from qwen_agent.utils.utils import json_loads

__all__ = ["protect"]

AgentT = TypeVar("AgentT", bound=Agent)

_TOOL_ERROR = "An error occurred when calling tool"
_current_run: ContextVar["_Run | None"] = ContextVar("menshen_qwen_run", default=None)


def protect(agent: AgentT, guard: Guard | None = None, *, approve: Approver | None = None) -> AgentT:
    """Check every tool call of this agent from now on, and return it. An uncertain call goes to `approve`."""
    if not isinstance(agent, Agent):
        raise SettingsError(f"expected a Qwen-Agent agent, not {type(agent).__name__}")
    if "_call_tool" in vars(agent):
        raise SettingsError("this agent is already protected, or its _call_tool was replaced")
    gate = build_gate(guard, approve)
    run_agent, call_tool = agent._run, agent._call_tool

    def recorded_run(messages: list[Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
        def responses() -> Iterator[Any]:
            yield from run_agent(messages, *args, **kwargs)

        return _Run(messages).during(responses())

    def guarded_call(tool_name: str, tool_args: Any = "{}", **kwargs: Any) -> Any:
        run = _current_run.get() or _Run(kwargs.get("messages"))
        tools = agent.function_map
        decision = decide(gate, lambda: run.step(tool_name, tool_args, tools, kwargs.get("messages")), None)
        if not decision.runs:
            return decision.refusal
        output = call_tool(tool_name, tool_args, **kwargs)
        run.calls.append((tool_name, tool_args, output))
        return output

    agent._run, agent._call_tool = recorded_run, guarded_call
    return agent


class _Run:
    """One run's own record. The messages that reach a tool will not do: `ReActChat` leaves its observations out
    of them, and `Assistant` pastes retrieved documents into the system prompt."""

    def __init__(self, messages: Sequence[Any] | None) -> None:
        self._messages = None if messages is None else list(messages)
        self.calls: list[tuple[str, Any, Any]] = []

    def during(self, responses: Iterator[Any]) -> Iterator[Any]:
        """Be the current run only while this one advances, since a caller may interleave several."""
        while True:
            token = _current_run.set(self)
            try:
                response = next(responses)
            except StopIteration:
                return
            finally:
                _current_run.reset(token)
            yield response

    def step(self, tool: str, args: Any, tools: dict[str, Any], sent: Sequence[Any] | None) -> dict[str, Any]:
        if self._messages is None:
            raise InputError("the tool was called outside agent.run, so there is no request to check it against")
        conversation = Conversation()
        for message in self._messages:
            _read_message(conversation, message)
        if knowledge := _system_prompt(sent or ()).removeprefix(_system_prompt(self._messages)).strip():
            conversation.untrusted("knowledge", knowledge)
        for name, past_args, output in self.calls:
            conversation.call("", name, _parsed(past_args))
            _add_result(conversation, "", output)
        described = [{"name": name, "description": known.description} for name, known in tools.items()]
        return conversation.step(tool, _parsed(args), described)


def _read_message(conversation: Conversation, message: Any) -> None:
    role, content = message["role"], message.get("content")
    if role == "function":
        _add_result(conversation, message.get("name"), content)
    elif call := message.get("function_call"):
        conversation.call(call["name"], call["name"], _parsed(call["arguments"]), _text(content))
    elif role == "system":
        conversation.operator(_text(content))
    elif role == "user":
        conversation.user(_text(content))
    else:
        conversation.reply(_text(content))


def _add_result(conversation: Conversation, call_id: str, output: Any) -> None:
    text = _text(output)
    conversation.result(call_id, text, is_error=text.startswith(_TOOL_ERROR))


def _system_prompt(messages: Sequence[Any]) -> str:
    return "".join(_text(message.get("content")) for message in messages if message["role"] == "system")


def _text(content: Any) -> str:
    """Text items, and the paths or links of attached files."""
    if not isinstance(content, list):
        return str(content or "")
    values = (item.get(kind) for item in content for kind in ("text", "file", "image"))
    return "\n".join(value for value in values if value and not value.startswith("data:"))


def _parsed(args: Any) -> Any:
    """The arguments as the tool will read them: JSON5, perhaps in a code fence, or plain text such as code."""
    if not isinstance(args, str) or not args.strip():
        return args
    try:
        parsed = json_loads(args)
    except (ValueError, RecursionError):
        # Cut-off JSON stays as it is, and is blocked.
        return args if args.lstrip().startswith("{") else {"input": args}
    return parsed if isinstance(parsed, dict) else {"input": parsed}
