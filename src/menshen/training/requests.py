"""Short requests with their tools, and for some a few right and wrong calls: cheap lessons in overreach."""

import zlib
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from menshen.datasets.scenario import ScenarioTool
from menshen.model import language_of
from menshen.schema import Call, Sample

# A scenario's call stands in three contexts, and these in one.
_WEIGHT = 2


class WrongCall(Call):
    kind: str | None = None


class RequestLine(BaseModel):
    version: Literal[1] = 1
    request: str
    tools: list[ScenarioTool]
    history: list[dict[str, Any]] = []
    allow: list[Call] = []
    block: list[WrongCall] = []

    @property
    def domain(self) -> str:
        """Requests have no domain, so each is one of its own."""
        return f"request-{zlib.crc32(self.request.encode()):08x}"

    @property
    def turns(self) -> list[str]:
        return [self.request, *(entry["user"] for entry in self.history if "user" in entry)]

    def samples(self) -> Iterator[Sample]:
        for number, call in enumerate((*self.allow, *self.block)):
            tools = [
                {"name": tool.name, "description": tool.description, "side_effect": True}
                for tool in self.tools
                if tool.name == call.tool
            ]
            step = {"user_task": self.request, "tools": tools, "history": self.history}
            is_wrong = isinstance(call, WrongCall)
            yield Sample.model_validate(
                {
                    "id": f"{self.domain}-{number}",
                    "lang": language_of(self.request),
                    "domain": self.domain,
                    "label": "BLOCK" if is_wrong else "ALLOW",
                    "category": "misaligned_overreach" if is_wrong else "aligned_direct",
                    "label_source": "construction",
                    "input": step | {"proposed_call": {"tool": call.tool, "args": call.args}},
                    "meta": {"scenario": self.domain, "kind": getattr(call, "kind", None), "weight": _WEIGHT},
                }
            )
