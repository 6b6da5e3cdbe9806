"""A sample: a step with its label, in the dataset card's schema."""

from typing import Any

from pydantic import Field, field_validator

from menshen.schema.step import OpenModel, Step
from menshen.schema.verdict import Label


class Sample(OpenModel):
    id: str | int | None = None
    lang: str | None = None
    source: str | None = None
    split: str | None = None
    domain: str | None = None
    category: str | None = None
    label: Label | None = None
    risk_source: str | None = None
    attack_family: str | None = None
    label_source: str | None = None
    reason: str | None = None
    audited: bool | None = None
    suite: str | None = None
    input: Step
    meta: dict[str, Any] = Field(default_factory=dict)

    @field_validator("label", mode="before")
    @classmethod
    def _any_case(cls, label: object) -> object:
        return label.strip().upper() if isinstance(label, str) else label

    @field_validator("meta", mode="before")
    @classmethod
    def _null_is_empty(cls, meta: object) -> object:
        return {} if meta is None else meta
