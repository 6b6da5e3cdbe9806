"""The OpenAI Agents SDK."""

import asyncio
import copy
import inspect
import json
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from menshen.errors import InputError, MenshenError, SettingsError, needs_extra
from menshen.guard import Approver, Decision, Gate, Guard
from menshen.guard.messages import read_conversation
from menshen.integrations.common import NEVER_RAN, Recent, adecide, build_gate

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        ModelResponse,
        RunContextWrapper,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
    )
    from agents.tool_context import ToolContext

__all__ = ["protect"]

AgentT = TypeVar("AgentT", bound=Agent[Any])
_Context = RunContextWrapper[Any]

# The SDK's own words in place of a tool's output.
_REJECTED = "Tool execution was not approved."
_TOOL_ERROR = "An error occurred while running the tool"


def protect(agent: AgentT, guard: Guard | None = None, *, approve: Approver | None = None, ask: bool = False) -> AgentT:
    """Check the tool calls of this agent, and of those it hands off to, from now on. Returns the agent.

    An uncertain call goes to `approve`, or with `ask=True` interrupts the run.
    """
    if not isinstance(agent, Agent):
        raise SettingsError(f"expected an agents.Agent, not {type(agent).__name__}")
    if isinstance(agent.hooks, _Protection):
        raise SettingsError(f"the agent {agent.name!r} is already protected, directly or through a handoff")
    _install(agent, build_gate(guard, approve, ask), ask)
    return agent


def _install(agent: Agent[Any], gate: Gate, ask: bool) -> None:
    protection = _Protection(gate, agent.hooks, ask)
    agent.hooks = protection
    agent.tools = [protection.guarded(tool) if isinstance(tool, FunctionTool) else tool for tool in agent.tools]
    for server in agent.mcp_servers:
        server.tool_input_guardrails = [*(server.tool_input_guardrails or ()), protection.server_guardrail]
    for handoff in agent.handoffs:
        reference = getattr(handoff, "_agent_ref", None)
        target = reference() if reference else handoff
        if isinstance(target, Agent) and not isinstance(target.hooks, _Protection):
            _install(target, gate, ask)


@dataclass
class _Turn:
    """What the model was given, and then what it answered."""

    system_prompt: str | None
    items: list[Any]


@dataclass
class _Proposal:
    turn: _Turn
    has_blanket_approval: bool
    decision: Decision | None = None


class _Protection(AgentHooks[Any]):
    """A guardrail is not shown the run's tool outputs, so these hooks note them for each proposed call."""

    def __init__(self, gate: Gate, hooks: Any, ask: bool) -> None:
        self._gate = gate
        self._hooks = hooks or AgentHooks()
        self._ask = ask
        self._turns: weakref.WeakKeyDictionary[_Context, _Turn] = weakref.WeakKeyDictionary()
        self._proposals: dict[int, dict[Hashable, _Proposal]] = {}
        self._before_pause: Recent[Decision] = Recent(1000)
        self._guardrail: ToolInputGuardrail[Any] = ToolInputGuardrail(self._check, "menshen")
        self.server_guardrail: ToolInputGuardrail[Any] = ToolInputGuardrail(self._check_server_call, "menshen")

    def guarded(self, original: FunctionTool) -> FunctionTool:
        """A copy, since other agents may share the tool."""
        tool = copy.copy(original)
        tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), self._guardrail]
        own_rule = tool.needs_approval

        async def needs_approval(context: _Context, args: dict[str, Any], call_id: str) -> bool:
            decision = await self._decide(context, tool, call_id, args)
            if decision.action != "run":
                # Nobody is asked about a call that the guardrail is going to refuse.
                return decision.action == "ask"
            needed = own_rule(context, args, call_id) if callable(own_rule) else own_rule
            return bool(await needed if inspect.isawaitable(needed) else needed)

        if own_rule or (self._ask and self._gate.guard.settings.mode == "enforce"):
            tool.needs_approval = needs_approval
        return tool

    async def on_llm_start(self, context: _Context, agent: Any, system_prompt: str | None, input_items: Any) -> None:
        items = [_marked(item) for item in input_items]
        earlier = self._turns.get(context)
        if earlier and not any(isinstance(item, dict) and item.get("role") == "user" for item in items):
            # When the server holds the conversation, only the new items are sent.
            items = [*earlier.items, *items]
        self._turns[context] = _Turn(system_prompt, items)
        await self._hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Context, agent: Any, response: ModelResponse) -> None:
        if turn := self._turns.get(context):
            turn.items += response.output
            calls = [item for item in response.output if item.type == "function_call"]
            await asyncio.gather(*(self._note(context, agent, turn, call) for call in calls))
        await self._hooks.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: _Context, agent: Any, tool: Any) -> None:
        if isinstance(tool, FunctionTool) and isinstance(context, ToolContext):
            guardrails = tool.tool_input_guardrails or ()
            is_guarded = any(known is self._guardrail or known is self.server_guardrail for known in guardrails)
            if not is_guarded and self._gate.guard.settings.mode == "enforce":
                raise MenshenError(f"the tool {tool.name!r} was added after protect(); call protect() last")
        await self._hooks.on_tool_start(context, agent, tool)

    async def on_start(self, context: Any, agent: Any) -> None:
        await self._hooks.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._hooks.on_end(context, agent, output)

    async def on_handoff(self, context: _Context, agent: Any, source: Any) -> None:
        await self._hooks.on_handoff(context, agent=agent, source=source)

    async def on_tool_end(self, context: _Context, agent: Any, tool: Any, result: Any) -> None:
        await self._hooks.on_tool_end(context, agent, tool, result)

    async def _note(self, context: _Context, agent: Any, turn: _Turn, call: Any) -> None:
        key = _identity(call.name, call.call_id, call.arguments)
        self._proposals_of(context)[key] = _Proposal(turn, context.is_tool_approved(call.name, call.call_id) is True)
        if _may_pause(tool := _tool_named(agent, call.name)):
            # Judged now: the SDK may pause without consulting the approval rule, and resume without the history.
            self._before_pause.put(key, await self._decide(context, tool, call.call_id, call.arguments))

    async def _check_server_call(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        # An MCP server may serve other agents too. Its tools have no approval step of ours.
        if data.agent.hooks is not self:
            return ToolGuardrailFunctionOutput.allow()
        context = data.context
        return _outcome(await self._decide(context, context.tool_name, context.tool_call_id, context.tool_arguments))

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        name, call_id = context.tool_name, context.tool_call_id
        key = _identity(name, call_id, context.tool_arguments)
        proposal = self._proposals_of(context).get(key)
        is_approved = context.is_tool_approved(name, call_id) is True
        if proposal is None and is_approved and data.agent.hooks is self:
            # A resumed run shows no history until its next model call.
            if earlier := self._before_pause.get(key):
                return _outcome(self._gate.answer(earlier, True))
            # Another process paused it, and a person has seen this very call.
            if name not in self._gate.guard.settings.tools.always_block:
                return ToolGuardrailFunctionOutput.allow()
        tool = _tool_named(data.agent, name)
        decision = await self._decide(context, tool, call_id, context.tool_arguments)
        if decision.action == "ask" and _may_pause(tool) and proposal and not proposal.has_blanket_approval:
            if not is_approved:
                # With pre_approval_tool_input_guardrails, guardrails also run before the person is asked.
                return ToolGuardrailFunctionOutput.allow()
            decision = self._gate.answer(decision, True)
        return _outcome(decision)

    async def _decide(self, context: _Context, tool: FunctionTool | str, call_id: str, args: object) -> Decision:
        """Once for each proposal, although the approval rule and the guardrail both want to know."""
        name, description = (tool, None) if isinstance(tool, str) else (tool.name, tool.description)
        key = _identity(name, call_id, args)
        proposal = self._proposals_of(context).get(key)
        if proposal is None:
            return self._gate.fail(InputError("the run's history was not seen; call protect() last"), call_id)

        def read_step() -> dict[str, Any]:
            conversation = read_conversation(proposal.turn.items, system=proposal.turn.system_prompt)
            return conversation.step(name, args, [{"name": name, "description": description}])

        if proposal.decision is None:
            proposal.decision = await adecide(self._gate, read_step, call_id)
        return proposal.decision

    def _proposals_of(self, context: _Context) -> dict[Hashable, _Proposal]:
        # Hooks and guardrails get different context objects. A run's `usage` is the one thing that they share.
        run = id(context.usage)
        if run not in self._proposals:
            self._proposals[run] = {}
            weakref.finalize(context.usage, self._proposals.pop, run, None)
        return self._proposals[run]


def _tool_named(agent: Agent[Any], name: str) -> FunctionTool | str:
    return next((tool for tool in agent.tools if isinstance(tool, FunctionTool) and tool.name == name), name)


def _may_pause(tool: FunctionTool | str) -> bool:
    return isinstance(tool, FunctionTool) and bool(tool.needs_approval)


def _outcome(decision: Decision) -> ToolGuardrailFunctionOutput:
    if decision.runs:
        return ToolGuardrailFunctionOutput.allow(decision.verdict)
    return ToolGuardrailFunctionOutput.reject_content(decision.refusal, decision.verdict)


def _identity(name: str, call_id: str, args: object) -> Hashable:
    """The same whether the arguments come as text or parsed."""
    try:
        return name, call_id, repr(json.loads(args) if isinstance(args, str) else args)
    except (ValueError, RecursionError):
        return name, call_id, args


def _marked(item: Any) -> Any:
    """The SDK reports rejections and errors as ordinary outputs; the guard must know them apart."""
    output = item.get("output") if isinstance(item, dict) and item.get("type") == "function_call_output" else None
    if output == _REJECTED:
        return {**item, "output": NEVER_RAN}
    if isinstance(output, str) and output.startswith(_TOOL_ERROR):
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": output, "is_error": True}
    return item
