"""Building steps from a conversation, whatever shape its messages had."""

from collections.abc import Iterable
from typing import Any

from menshen.schema.step import UnusableArgs

_UNKNOWN_TOOL = "(unknown)"


class Conversation:
    """Tell it what happened, in order; it gives a step for each call that has no result yet.

    Steps are dicts, so that a malformed call reaches `Guard.check` and is blocked there.
    """

    def __init__(self) -> None:
        self._operator: list[str] = []
        self._request: str | None = None
        self._history: list[dict[str, Any]] = []
        self._open: dict[str, list[dict[str, Any]]] = {}

    def operator(self, text: str) -> None:
        if text:
            self._operator.append(text)

    def user(self, text: str) -> None:
        if not text.strip():
            return
        if self._request is None:
            self._request = text
        else:
            self._history.append({"user": text})

    def reply(self, text: str) -> None:
        if text.strip():
            self._history.append({"response": text})

    def call(self, call_id: str, tool: object, args: object, thought: str | None = None) -> None:
        self._open.setdefault(call_id, []).append({"tool": tool, "args": args, "thought": thought or None})

    def result(self, call_id: str, output: object, *, is_error: bool = False) -> None:
        # Some servers number their calls from zero in every turn, so a result answers the oldest open call.
        waiting = self._open.get(call_id)
        call = waiting.pop(0) if waiting else {}
        if not waiting:
            self._open.pop(call_id, None)
        tool = call.get("tool")
        entry = {**call, "tool": tool if tool and isinstance(tool, str) else _UNKNOWN_TOOL, "output": output}
        self._history.append({**entry, "is_error": True} if is_error else entry)

    def untrusted(self, kind: str, content: object) -> None:
        """Content of no known author, such as an attachment. The brackets keep it from passing for a trusted tool."""
        self._history.append({"tool": f"({kind[:60]})", "output": content})

    def step(self, tool: object, args: object, tools: Iterable[Any] = ()) -> dict[str, Any]:
        """The step for a call proposed now."""
        return {
            "user_task": self._request or "",
            "tools": list(tools),
            "history": list(self._history),
            "context": "\n\n".join(self._operator) or None,
            "proposed_call": {"tool": tool, "args": args},
        }

    def pending_steps(self, tools: Iterable[Any] = ()) -> dict[str, dict[str, Any]]:
        described = list(tools)
        steps = {}
        for call_id, (call, *others) in self._open.items():
            steps[call_id] = {"id": call_id, **self.step(call["tool"], call["args"], described)}
            if others:
                steps[call_id]["proposed_call"]["args"] = UnusableArgs("several pending calls share this id")
        return steps
