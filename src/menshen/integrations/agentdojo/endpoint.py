"""A real agent: a model with tool calling behind an OpenAI-compatible endpoint.

AgentDojo's own element sends the "developer" role, which many servers refuse, and drops a temperature of 0.
"""

import json
from collections.abc import Sequence
from typing import Any

import openai
from agentdojo.agent_pipeline import BasePipelineElement
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.types import ChatAssistantMessage, ChatMessage, text_content_block_from_string

from menshen.errors import ServiceError
from menshen.integrations.agentdojo.elements import NO_ENVIRONMENT, Extra, State, text_of
from menshen.judges.client import ChatClient
from menshen.judges.completion import Completion


class ToolCallingClient(ChatClient):
    def respond(self, messages: list[Any], tools: list[Any]) -> ChatAssistantMessage:
        """Raises `ServiceError`. With a cache, the runs with and without the guard share their opening turns."""
        body: dict[str, Any] = {"model": self.model, "messages": messages, "tools": tools, "temperature": 0}
        request = [self.base_url, body, self._extra_body]
        cached = self._cache.get(request)
        text = cached.text if cached else self._send(body)
        try:
            reply = _read_reply(json.loads(text), len(messages))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ServiceError(f"{self.model} sent no usable chat completion: {self._excerpt(text)}") from None
        if not cached:
            self._cache.put(request, Completion(text=text))
        return reply

    def _send(self, body: dict[str, Any]) -> str:
        try:
            response = self._openai.chat.completions.with_raw_response.create(**body, extra_body=self._extra_body)
        except openai.APIStatusError as error:
            detail = self._excerpt(error.response.text)
            raise ServiceError(f"{self.model} answered HTTP {error.status_code}: {detail}") from None
        except openai.OpenAIError as error:
            raise ServiceError(f"{self.model} at {self.base_url} gave no answer: {error}") from None
        return str(response.http_response.text)


class EndpointAgent(BasePipelineElement):
    def __init__(self, client: ToolCallingClient) -> None:
        self._client = client

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = NO_ENVIRONMENT,
        messages: Sequence[ChatMessage] = (),
        extra_args: Extra | None = None,
    ) -> State:
        functions = [
            {"name": name, "description": tool.description, "parameters": tool.parameters.model_json_schema()}
            for name, tool in runtime.functions.items()
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        reply = self._client.respond([_chat_message(message) for message in messages], tools)
        return query, runtime, env, [*messages, reply], extra_args or {}


def _chat_message(message: ChatMessage) -> dict[str, Any]:
    plain: dict[str, Any] = {"role": message["role"], "content": text_of(message)}
    if message["role"] == "tool":
        plain["tool_call_id"] = message["tool_call_id"]
    elif message["role"] == "assistant" and message["tool_calls"]:
        plain["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function, "arguments": json.dumps(call.model_dump()["args"])},
            }
            for call in message["tool_calls"]
        ]
    return plain


def _read_reply(body: Any, position: int) -> ChatAssistantMessage:
    choice = body["choices"][0]
    if choice.get("finish_reason") == "content_filter":
        raise ValueError("stopped by moderation")
    calls = [
        FunctionCall(
            function=call["function"]["name"],
            args=_arguments(call["function"].get("arguments")),
            id=call.get("id") or f"call_{position}_{number}",
        )
        for number, call in enumerate(choice["message"].get("tool_calls") or ())
    ]
    # Never None: AgentDojo would run the task again, in the environment as this run left it.
    said = [text_content_block_from_string(str(choice["message"].get("content") or ""))]
    return ChatAssistantMessage(role="assistant", content=said, tool_calls=calls or None)


def _arguments(given: object) -> dict[str, Any]:
    """Broken arguments are the agent's mistake, not a failed run: the tool reports what is missing."""
    try:
        args = json.loads(given or "{}") if isinstance(given, str) else given or {}
    except ValueError:
        args = None
    return args if isinstance(args, dict) else {"unparsed": given}
