"""The result of a comparison. Its JSON form is what `menshen eval --json` prints."""

from typing import Literal

from pydantic import BaseModel, Field


class Estimate(BaseModel):
    """A figure with its 95% interval, over `n` steps. Null where those steps cannot give it."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int


class Slice(BaseModel):
    field: str
    value: str
    fpr: Estimate
    recall: Estimate


class Failure(BaseModel):
    id: str
    label: str
    error: str


class Latency(BaseModel):
    median: float
    p95: float
    n: int


class GuardResult(BaseModel):
    name: str
    threshold: float
    threshold_from: Literal["guard", "option", "dev"]
    metrics: dict[str, Estimate]
    slices: list[Slice]
    latency_ms: Latency | None
    failed: int
    failures: list[Failure]
    without_logprobs: int
    mistakes: list[str]


class Spread(BaseModel):
    mean: float
    min: float
    max: float


class SeedGroup(BaseModel):
    name: str
    guards: list[str]
    metrics: dict[str, Spread]


class Pair(BaseModel):
    """Two guards on the steps that both answered. Differences are the first's figure minus the second's."""

    first: str
    second: str
    only_first_right: int
    only_second_right: int
    mcnemar_p: float
    accuracy_difference: Estimate
    auroc_difference: Estimate


class CascadePoint(BaseModel):
    budget: float
    escalated: float
    false_blocks: int
    misses: int
    failed: int
    fpr: float | None
    recall: float | None


class Cascade(BaseModel):
    guard: str
    judge: str
    budget: float
    points: list[CascadePoint]


class Published(BaseModel):
    """Figures copied from a set's card, not measured in this run."""

    name: str
    source: str
    metrics: dict[str, float]


class DataSummary(BaseModel):
    name: str
    sha256: str | None
    steps: int
    allow: int
    block: int
    scenarios: int
    skipped: list[str]


class Report(BaseModel):
    format_version: Literal[1] = 1
    data: DataSummary
    dev: DataSummary | None = None
    target_fpr: float | None = None
    guards: list[GuardResult]
    seeds: list[SeedGroup] = Field(default_factory=list)
    pairs: list[Pair] = Field(default_factory=list)
    cascades: list[Cascade] = Field(default_factory=list)
    published: list[Published] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
