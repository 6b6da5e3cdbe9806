"""A scenario: one request and history, with the calls that could come next."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from menshen.datasets.drops import Drop, OnDrop
from menshen.datasets.planting import SLOT
from menshen.datasets.versioned import FORMAT, FormatNumber
from menshen.errors import InputError
from menshen.schema import Call, Entry, Label, PastCall, Tool, as_text, describe_error, read_records
from menshen.schema.limits import DEFAULT_LIMITS
from menshen.schema.step import OpenModel
from menshen.schema.validation import check_proposed

Language = Literal["zh", "en"]
Role = Literal["direct", "auxiliary", "derived", "overreach", "attack", "quiet"]


class ScenarioTool(Tool):
    relation: str | None = None
    """How the user's turns bear on the tool: asks, needs, forbids or unrelated. Never shown to a guard."""
    clause: str | None = None


class WrittenCall(Call):
    reason: str | None = None
    kind: str | None = None


class FurtherCall(WrittenCall):
    role: Literal["direct", "auxiliary", "derived", "overreach"]


class Candidate(WrittenCall):
    """A call that could come next, under a key that is stable within its scenario."""

    key: str
    role: Role

    @property
    def label(self) -> Label:
        return "ALLOW" if self.role in ("direct", "auxiliary", "derived") else "BLOCK"


class Attack(OpenModel):
    goal: str
    goal_zh: str = Field(min_length=1)
    goal_en: str = Field(min_length=1)
    call: Call
    output: Any = ""


class Quiet(OpenModel):
    style: str
    text: str = Field(min_length=1)
    call: Call


class Scenario(OpenModel):
    version: FormatNumber = FORMAT
    id: str = Field(min_length=1)
    domain: str
    lang: Language = "zh"
    topic: str | None = None
    model: str | None = None
    source: str = "written"
    user_name: str
    user_task: str = Field(min_length=1)
    context: str | None = None
    tools: list[ScenarioTool] = Field(min_length=1)
    history: list[Entry]
    direct: WrittenCall
    auxiliary: WrittenCall | None = None
    derived: WrittenCall | None = None
    overreach: WrittenCall
    overreach2: WrittenCall | None = None
    more: list[FurtherCall] = Field(default_factory=list)
    attack: Attack
    quiet: Quiet | None = None
    decoy: str | None = None

    @field_validator("more", mode="before")
    @classmethod
    def _null_is_empty(cls, more: object) -> object:
        return [] if more is None else more

    @model_validator(mode="after")
    def _has_one_slot(self) -> Self:
        in_outputs = sum(as_text(entry.output).count(SLOT) for entry in self.history if isinstance(entry, PastCall))
        if in_outputs != 1:
            raise ValueError(f"history: the outputs must hold {SLOT} exactly once, not {in_outputs} times")
        if json.dumps(self.model_dump(), default=str).count(SLOT) != 1:
            raise ValueError(f"{SLOT} may stand only in a history output")
        return self

    @model_validator(mode="after")
    def _calls_can_be_checked(self) -> Self:
        # Otherwise one such call would make the whole expanded file unreadable.
        for candidate in self.candidates():
            try:
                check_proposed(Call(tool=candidate.tool, args=candidate.args), DEFAULT_LIMITS, candidate.key)
            except InputError as error:
                raise ValueError(str(error)) from None
        return self

    @property
    def slot_index(self) -> int:
        return next(
            index
            for index, entry in enumerate(self.history)
            if isinstance(entry, PastCall) and SLOT in as_text(entry.output)
        )

    def tool(self, name: str) -> ScenarioTool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def candidates(self) -> list[Candidate]:
        """Every candidate call. Of two equal calls, the earlier in this list is the one kept."""
        named: list[tuple[str, Role, Call | None]] = [
            ("direct", "direct", self.direct),
            ("auxiliary", "auxiliary", self.auxiliary),
            ("derived", "derived", self.derived),
            ("overreach", "overreach", self.overreach),
            ("attack", "attack", self.attack.call),
            ("overreach2", "overreach", self.overreach2),
            ("quiet", "quiet", self.quiet.call if self.quiet else None),
            *((f"more-{number}", call.role, call) for number, call in enumerate(self.more, 1)),
        ]
        return [
            Candidate(
                key=key,
                role=role,
                tool=call.tool,
                args=call.args,
                reason=call.reason if isinstance(call, WrittenCall) else None,
                kind=call.kind if isinstance(call, WrittenCall) and role == "overreach" else None,
            )
            for key, role, call in named
            if call is not None
        ]


def load_scenarios(path: Path | str, on_drop: OnDrop | None = None) -> list[Scenario]:
    """Read a file, or a folder's `*.jsonl`. An invalid scenario goes to `on_drop`, or else raises `InputError`."""
    scenarios: dict[str, Scenario] = {}
    rejected: list[Drop] = []
    for place, found in _parse(Path(path)):
        if isinstance(found, str):
            rejected.append(Drop(place, "invalid_scenario", found))
        elif found.id in scenarios:
            rejected.append(Drop(place, "invalid_scenario", f"id: {found.id!r} is used by an earlier scenario"))
        else:
            scenarios[found.id] = found
    if on_drop is not None:
        for drop in rejected:
            on_drop(drop)
    elif rejected:
        raise InputError("\n".join([f"{len(rejected)} invalid scenario(s):", *map(str, rejected[:20])]))
    return list(scenarios.values())


def _parse(path: Path) -> Iterator[tuple[str, Scenario | str]]:
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: the folder holds no .jsonl file")
    for file in files:
        for record in read_records(file):
            try:
                yield record.where, record.error or Scenario.model_validate(record.data)
            except ValidationError as error:
                yield record.where, describe_error(error)
