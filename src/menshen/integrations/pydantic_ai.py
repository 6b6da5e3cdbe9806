"""Pydantic AI agents."""

from collections.abc import Sequence
from typing import Any

from menshen.errors import needs_extra
from menshen.guard import Approver, Guard
from menshen.guard.conversation import Conversation
from menshen.integrations.common import NEVER_RAN, adecide, build_gate

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai import messages as parts
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ApprovalRequired, ToolFailed
    from pydantic_ai.tools import ToolDefinition

__all__ = ["MenshenCapability"]

_OUTPUT_ACCEPTED = "Final result processed."


class MenshenCapability(AbstractCapability[Any]):
    """Checks every tool call. An uncertain one goes to `approve`, or with `ask=True` is deferred for approval."""

    def __init__(self, guard: Guard | None = None, *, approve: Approver | None = None, ask: bool = False) -> None:
        super().__init__()
        self._gate = build_gate(guard, approve, ask)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: parts.ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        decision = await adecide(self._gate, lambda: _step(ctx, call, tool_def), call.tool_call_id)
        if decision.action == "ask":
            if not ctx.tool_call_approved:
                raise ApprovalRequired({"verdict": decision.verdict.model_dump(mode="json")})
            decision = self._gate.answer(decision, True)
        if not decision.runs:
            raise ToolFailed(decision.refusal)
        return args


def _step(ctx: RunContext[Any], call: parts.ToolCallPart, tool_def: ToolDefinition) -> dict[str, Any]:
    conversation = Conversation()
    requests = [message for message in ctx.messages if isinstance(message, parts.ModelRequest)]
    conversation.operator(next((request.instructions for request in reversed(requests) if request.instructions), ""))
    for message in ctx.messages:
        if isinstance(message, parts.ModelRequest):
            _read_request(conversation, message, ctx.prompt)
        else:
            _read_response(conversation, message)
    tools = {**ctx.tools, tool_def.name: tool_def}.values()
    described = [{"name": tool.name, "description": tool.description} for tool in tools]
    # The arguments as the model wrote them: the validated ones hold defaults, which would look invented.
    return conversation.step(call.tool_name, call.args, described)


def _read_request(conversation: Conversation, request: parts.ModelRequest, prompt: object) -> None:
    # `ToolReturn(content=...)` reaches the model as a user prompt, in the request that holds the tool's result.
    follows_tools = any(
        isinstance(part, parts.ToolReturnPart) and part.content != _OUTPUT_ACCEPTED for part in request.parts
    )
    for part in request.parts:
        if isinstance(part, parts.SystemPromptPart):
            conversation.operator(part.content)
        elif isinstance(part, parts.UserPromptPart):
            _read_prompt(conversation, part.content, is_users=not follows_tools or part.content == prompt)
        elif isinstance(part, parts.SpeechPart) and part.speaker == "user":
            conversation.user(part.content)
        else:
            _read_data(conversation, part)


def _read_prompt(conversation: Conversation, content: str | Sequence[Any], *, is_users: bool) -> None:
    texts = []
    for item in [content] if isinstance(content, str) else content:
        if isinstance(item, str | parts.TextContent):
            texts.append(item if isinstance(item, str) else item.content)
        elif isinstance(item, parts.BinaryContent) and item.media_type.startswith("text/"):
            conversation.untrusted("file", item.data.decode(errors="replace"))
        elif isinstance(item, parts.FileUrl):
            conversation.untrusted("file", item.url)
    if is_users:
        conversation.user("\n".join(texts))
    elif texts:
        conversation.untrusted("tool content", "\n".join(texts))


def _read_response(conversation: Conversation, response: parts.ModelResponse) -> None:
    said = response.text
    for part in response.parts:
        if isinstance(part, parts.BaseToolCallPart):
            conversation.call(part.tool_call_id, part.tool_name, part.args, said)
            said = None
        elif not isinstance(part, parts.TextPart | parts.ThinkingPart | parts.FilePart):
            _read_data(conversation, part)
    conversation.reply(said or "")


def _read_data(conversation: Conversation, part: Any) -> None:
    if isinstance(part, parts.BaseToolReturnPart):
        output = NEVER_RAN if part.outcome == "denied" else part.model_response_str(wrap_if_error=False)
        conversation.result(part.tool_call_id, output, is_error=part.outcome != "success")
    elif content := getattr(part, "content", None):
        conversation.untrusted(part.part_kind, content if isinstance(content, str) else str(content))
