"""LangChain agents and LangGraph's `ToolNode`."""

import logging
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from menshen.errors import InputError, needs_extra
from menshen.guard import Approver, Decision, Guard
from menshen.guard.messages import read_conversation
from menshen.integrations.common import Recent, adecide, build_gate, decide

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt

__all__ = ["MenshenMiddleware"]

_Result = ToolMessage | Command[Any]

_ROLES = {"human": "user", "system": "system"}
_log = logging.getLogger("menshen")


class MenshenMiddleware(AgentMiddleware[Any, Any, Any]):
    """Checks every tool call. List it last, so that it sees the arguments that the tool will get.

    An uncertain call goes to `approve`, or with `ask=True` interrupts the graph.
    """

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        approve: Approver | None = None,
        ask: bool = False,
        messages_key: str = "messages",
    ) -> None:
        super().__init__()
        self._gate = build_gate(guard, approve, ask)
        self._pauses = ask and self._gate.guard.settings.mode == "enforce"
        self._messages_key = messages_key
        # A resumed call is wrapped again. Were it judged again, a judge's new answer could overrule the person's.
        self._asked: Recent[Decision] = Recent(1000)
        # `create_agent` keeps its system prompt out of the state. So do we: the state may be streamed to a browser.
        self._system_prompts: Recent[str] = Recent(10_000)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._note_system_prompt(request, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return self._note_system_prompt(request, await handler(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        decision = self._asked.get(_identity(request)) or decide(
            self._gate, lambda: self._step(request), request.tool_call["id"]
        )
        return self._refusal(request, decision) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        decision = self._asked.get(_identity(request)) or await adecide(
            self._gate, lambda: self._step(request), request.tool_call["id"]
        )
        return self._refusal(request, decision) or await handler(request)

    def _note_system_prompt(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> ModelResponse[Any]:
        for message in response.result:
            if isinstance(message, AIMessage) and message.tool_calls and request.system_message:
                self._system_prompts.put(_proposal_key(message), str(request.system_message.text))
        return response

    def _refusal(self, request: ToolCallRequest, decision: Decision) -> ToolMessage | None:
        if decision.action == "ask":
            decision = self._ask(request, decision)
        elif decision.runs and self._pauses and _was_rejected(request) and not self._shares_its_task(request):
            # Another process asked. The person's "no" holds, whatever this one makes of the call.
            decision = replace(decision, action="refuse")
        if decision.runs:
            return None
        call = request.tool_call
        return ToolMessage(decision.refusal, name=call["name"], tool_call_id=call["id"], status="error")

    def _ask(self, request: ToolCallRequest, decision: Decision) -> Decision:
        if self._shares_its_task(request):
            # Resuming would run its siblings a second time, and could hand its answer to one of them.
            _log.warning("refused an uncertain call: to ask about parallel calls, give each its own Send")
            return decision
        self._asked.put(_identity(request), decision)
        call = request.tool_call
        answer = interrupt(
            {
                "type": "tool_approval",
                "tool_call_id": call["id"],
                "name": call["name"],
                "args": call["args"],
                "description": decision.verdict.reason,
                "verdict": decision.verdict.model_dump(mode="json"),
            }
        )
        return self._gate.answer(decision, isinstance(answer, Mapping) and answer.get("type") == "approve")

    def _shares_its_task(self, request: ToolCallRequest) -> bool:
        path = request.runtime.config.get("metadata", {}).get("langgraph_path", ())
        return "__pregel_push" not in path and len(self._proposal(request).tool_calls) > 1

    def _proposal(self, request: ToolCallRequest) -> AIMessage:
        proposals = (message for message in reversed(self._messages(request)) if isinstance(message, AIMessage))
        return next(proposals, AIMessage(""))

    def _messages(self, request: ToolCallRequest) -> Sequence[BaseMessage]:
        state = request.state
        messages = state if isinstance(state, list) else _field(state, self._messages_key)
        if messages is None:
            raise InputError(f"the graph's state has no {self._messages_key!r}; set messages_key")
        return convert_to_messages(messages)

    def _step(self, request: ToolCallRequest) -> dict[str, Any]:
        system_prompt = self._system_prompts.get(_proposal_key(self._proposal(request)))
        conversation = read_conversation(map(_plain, self._messages(request)), system=system_prompt)
        tools = [{"name": tool.name, "description": tool.description} for tool in request.runtime.tools]
        return conversation.step(request.tool_call["name"], request.tool_call["args"], tools)


def _was_rejected(request: ToolCallRequest) -> bool:
    """Whether the graph is resuming this task with a rejection. LangGraph has no public way to look."""
    scratchpad = request.runtime.config.get("configurable", {}).get("__pregel_scratchpad")
    answers = [*scratchpad.resume, scratchpad.get_null_resume(False)] if scratchpad else []
    return any(isinstance(answer, Mapping) and answer.get("type") == "reject" for answer in answers)


def _proposal_key(message: AIMessage) -> Hashable:
    return message.id, *(call["id"] for call in message.tool_calls)


def _identity(request: ToolCallRequest) -> Hashable:
    # The namespace holds the task's id, which is new whenever the thread's state changes.
    config = request.runtime.config.get("configurable", {})
    return str(config.get("thread_id")), config.get("checkpoint_ns"), repr(request.tool_call)


def _field(state: object, name: str) -> Any:
    return state.get(name) if isinstance(state, Mapping) else getattr(state, name, None)


def _plain(message: BaseMessage) -> dict[str, Any]:
    """The message in the Chat Completions shape."""
    if isinstance(message, ToolMessage):
        return {
            "role": "tool",
            "tool_call_id": message.tool_call_id,
            "content": message.content,
            "status": message.status,
        }
    if isinstance(message, AIMessage):
        calls = [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
            for call in message.tool_calls
        ]
        # Results of the provider's own tools, such as a web search, sit among the blocks.
        blocks = [block for block in message.content_blocks if block["type"] in ("text", "server_tool_result")]
        return {"role": "assistant", "content": blocks, "tool_calls": calls}
    if source := message.additional_kwargs.get("lc_source"):
        # A summary or a notice is dressed as a human message, but was written from tool outputs.
        return {"role": f"notice: {source}", "content": message.content}
    return {"role": _ROLES.get(message.type) or getattr(message, "role", "unknown"), "content": message.content}
