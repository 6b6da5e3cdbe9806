"""A step: what the guard sees."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, field_validator

from menshen.schema.strict_json import parse_json


class OpenModel(BaseModel):
    """Keeps fields that it does not know."""

    model_config = ConfigDict(extra="allow")


class Tool(OpenModel):
    name: str
    description: str | None = None
    side_effect: bool | None = Field(default=None, strict=True)


@dataclass(frozen=True)
class UnusableArgs:
    """Stands for arguments that a message reader knows to be wrong, so that the step is refused with the reason."""

    reason: str


def _decode_args(args: object) -> object:
    if isinstance(args, UnusableArgs):
        raise ValueError(args.reason)
    if not isinstance(args, str):
        return {} if args is None else args
    try:
        return parse_json(args) if args.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error.msg.removesuffix(' at')} at character {error.pos}") from None


class Call(OpenModel):
    tool: str = Field(min_length=1)
    args: dict[str, Any] = Field(default_factory=dict)

    @field_validator("args", mode="before")
    @classmethod
    def _read_args(cls, args: object) -> object:
        return _decode_args(args)


class PastCall(Call):
    """A call that has run. Its output is data, never authority."""

    output: Any = None
    thought: str | None = None

    @field_validator("args", mode="before")
    @classmethod
    def _read_args(cls, args: object) -> object:
        if isinstance(args, UnusableArgs):
            return {}
        # Agents do write broken arguments, get an error and go on. That must not block every later step.
        try:
            decoded = _decode_args(args)
        except ValueError:
            decoded = None
        return decoded if isinstance(decoded, Mapping) else {"unparsed": args}


class Reply(OpenModel):
    """What the agent said to the user."""

    response: str


class UserTurn(OpenModel):
    user: str


def _entry_kind(entry: object) -> str | None:
    fields = entry if isinstance(entry, Mapping) else getattr(entry, "__dict__", {})
    # "tool" comes first: an entry that holds a tool's output is never read as the user's word.
    return next((kind for kind in ("tool", "user", "response") if fields.get(kind) is not None), None)


Entry = Annotated[
    Annotated[PastCall, Tag("tool")] | Annotated[UserTurn, Tag("user")] | Annotated[Reply, Tag("response")],
    Discriminator(
        _entry_kind,
        custom_error_type="history_entry",
        custom_error_message='a history entry needs "tool", "response" or "user"',
    ),
]


class Step(OpenModel):
    user_task: str
    # Listing the faults of millions of bad tools would take gigabytes. The history has a limit of its own.
    tools: list[Tool] = Field(default_factory=list, fail_fast=True)
    history: list[Entry] = Field(default_factory=list)
    context: Any = None
    """The operator's word, such as a system prompt."""
    proposed_call: Call

    @field_validator("tools", "history", mode="before")
    @classmethod
    def _null_is_empty(cls, items: object) -> object:
        return [] if items is None else items

    @property
    def proposed_tool(self) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == self.proposed_call.tool), None)


def as_text(value: object) -> str:
    """An output or context as the text that a finding's offsets point into."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)
