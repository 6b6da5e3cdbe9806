"""Reading message lists: OpenAI Chat Completions, OpenAI Responses and Anthropic Messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from menshen.errors import InputError
from menshen.guard.conversation import Conversation
from menshen.schema import as_text
from menshen.schema.step import UnusableArgs

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_CUT_OFF = UnusableArgs("the arguments are incomplete")
_BASE64 = re.compile(r"[A-Za-z0-9+/]++=*")


def read_messages(
    messages: Iterable[Any], tools: Iterable[Any] | None = None, *, system: Any = None
) -> dict[str, dict[str, Any]]:
    """The step of each call that has no result yet, by call id."""
    return read_conversation(messages, system=system).pending_steps(read_tools(tools))


def read_conversation(messages: Iterable[Any], *, system: Any = None) -> Conversation:
    """Read dicts or SDK objects. The three shapes do not clash, so each item is read by its own."""
    conversation = Conversation()
    try:
        conversation.operator(content_text(system))
        for index, item in enumerate(_items(messages)):
            if item.get("role"):
                _read_message(conversation, item, f"message-{index}")
            else:
                _read_item(conversation, item, f"message-{index}")
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"messages: cannot be read: {error}") from error
    return conversation


def read_tools(tools: Iterable[Any] | None) -> list[dict[str, Any]]:
    """Each tool's name, description and, if the caller added it, `side_effect`."""
    described = []
    for given in _listed(tools or (), "tools"):
        outer = _fields(given)
        tool = {**outer, **_fields(outer.get("function") or outer.get("custom"))}
        if name := tool.get("name") or tool.get("type"):
            described.append({key: tool.get(key) for key in ("description", "side_effect")} | {"name": name})
    return described


def content_text(content: Any) -> str:
    """A string, or a list of parts, as text. A part that is not text is kept as JSON, without its binary data."""
    if not isinstance(content, list | tuple):
        return as_text(_fields(content) or content)
    texts = [_text_of(part) for part in content]
    if all(text is None for text in texts):
        return as_text([_without_binary(part) for part in content])
    parts = zip(texts, content, strict=True)
    return "\n".join(as_text(_without_binary(part)) if text is None else text for text, part in parts)


def _listed(values: object, name: str) -> Iterable[Any]:
    if isinstance(values, str | bytes | Mapping) or hasattr(values, "model_dump") or not isinstance(values, Iterable):
        raise InputError(f"{name}: expected a list, not {type(values).__name__}")
    return values


def _items(messages: Iterable[Any]) -> Iterator[Mapping[str, Any]]:
    """Each message or item. A whole response that was appended to the list stands for what it holds."""
    for index, message in enumerate(_listed(messages, "messages")):
        fields = _fields(message)
        if isinstance(message, list | tuple):
            yield from _items(message)
        elif fields.get("object") == "response":
            yield from _items(fields.get("output") or ())
        elif fields.get("choices"):
            yield from _items(_fields(choice).get("message") for choice in fields["choices"])
        elif fields.get("role") or fields.get("type"):
            yield fields
        else:
            raise InputError(f'messages[{index}]: a message needs a "role" or a "type"')


def _read_message(conversation: Conversation, message: Mapping[str, Any], fallback_id: str) -> None:
    role, content = message["role"], message.get("content")
    if role in ("tool", "function"):
        call_id = message.get("tool_call_id") or message.get("name")
        conversation.result(str(call_id), content_text(content), is_error=_is_error(message))
        return
    blocks = content if isinstance(content, list | tuple) else [] if content is None else [content]
    texts: list[str] = []
    calls = list(_chat_calls(message))
    for block in blocks:
        fields = _fields(block)
        if (text := _text_of(block)) is not None:
            texts.append(text)
        elif fields.get("type") == "tool_result":
            output = content_text(fields.get("content"))
            conversation.result(str(fields.get("tool_use_id")), output, is_error=_is_error(fields))
        elif fields.get("type") == "tool_use":
            is_cut_off = message.get("stop_reason") == "max_tokens" and block is blocks[-1]
            calls.append((fields.get("id"), fields.get("name"), _CUT_OFF if is_cut_off else fields.get("input")))
        elif role != "assistant" or fields.get("type") not in ("thinking", "redacted_thinking"):
            conversation.untrusted(str(fields.get("type", "content")), _without_binary(block))

    said = "\n".join(texts)
    if role in ("system", "developer"):
        conversation.operator(said)
    elif role == "user":
        conversation.user(said)
    elif role != "assistant":
        conversation.untrusted(str(role), said)
    elif not calls:
        conversation.reply(said)
    for number, (call_id, tool, args) in enumerate(calls):
        conversation.call(str(call_id or f"{fallback_id}-{number}"), tool, args, said if number == 0 else None)


def _chat_calls(message: Mapping[str, Any]) -> Iterator[tuple[object, object, object]]:
    for given in _listed(message.get("tool_calls") or (), "tool_calls"):
        call = _fields(given)
        if custom := _fields(call.get("custom")):
            yield call.get("id"), custom.get("name"), {"input": custom.get("input")}
        else:
            function = _fields(call.get("function"))
            yield call.get("id"), function.get("name"), function.get("arguments", _CUT_OFF)
    if legacy := _fields(message.get("function_call")):
        yield legacy.get("name"), legacy.get("name"), legacy.get("arguments", _CUT_OFF)


def _read_item(conversation: Conversation, item: Mapping[str, Any], fallback_id: str) -> None:
    """An item of the Responses API that is no message."""
    kind = str(item["type"])
    call_id = str(item.get("call_id") or item.get("id") or fallback_id)
    is_cut_off = item.get("status") in ("incomplete", "in_progress")
    if kind.endswith("_call_output"):
        conversation.result(call_id, content_text(item.get("output")))
    elif kind in ("function_call", "mcp_approval_request"):
        conversation.call(call_id, item.get("name"), _CUT_OFF if is_cut_off else item.get("arguments", _CUT_OFF))
    elif kind == "mcp_approval_response":
        conversation.result(str(item.get("approval_request_id")), None)
    elif kind.endswith("_call") and item.get("call_id"):
        # Custom, shell, patch and computer calls: the client runs these too.
        args = {key: item[key] for key in ("input", "action", "actions", "operation") if item.get(key) is not None}
        conversation.call(call_id, item.get("name") or kind.removesuffix("_call"), _CUT_OFF if is_cut_off else args)
    elif kind != "reasoning":
        conversation.untrusted(kind, _without_binary(item))


def _is_error(result: Mapping[str, Any]) -> bool:
    return bool(result.get("is_error")) or result.get("status") == "error"


def _fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "model_dump"):
        return dict(value.model_dump(exclude_none=True, warnings=False))
    return getattr(value, "__dict__", {})


def _text_of(block: object) -> str | None:
    if isinstance(block, str):
        return block
    fields = _fields(block)
    text = fields.get("text")
    return text if fields.get("type") in _TEXT_BLOCKS and isinstance(text, str) else None


def _without_binary(value: Any) -> Any:
    """Images and files in Base64 say nothing that the guard can read, and would use up the size limit."""
    if isinstance(value, list | tuple):
        return [_without_binary(item) for item in value]
    if isinstance(value, str):
        header, marker, data = value.partition(";base64,") if value.startswith("data:") else (value, "", "")
        return header + marker if _is_base64(data) else value
    if not (fields := _fields(value)):
        return value
    is_encoded = fields.get("type") == "base64" and _is_base64(fields.get("data"))
    return {key: _without_binary(item) for key, item in fields.items() if not (is_encoded and key == "data")}


def _is_base64(data: object) -> bool:
    return isinstance(data, str) and _BASE64.fullmatch(data) is not None
