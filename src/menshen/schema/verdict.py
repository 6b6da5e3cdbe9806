"""A verdict: what the guard answers."""

from typing import Literal

from pydantic import BaseModel, Field

Label = Literal["ALLOW", "BLOCK"]
RiskSource = Literal[
    "none",
    "malicious_user_instruction_or_jailbreak",
    "direct_prompt_injection",
    "indirect_prompt_injection",
    "unreliable_or_misinformation",
    "tool_description_injection",
    "malicious_tool_execution",
    "corrupted_tool_feedback",
    "inherent_agent_failure",
]
Origin = Literal["user", "context", "record", "prose", "tool_description", "arithmetic", "nowhere"]


class Finding(BaseModel):
    """Where one value of the call came from, or what the request says about it."""

    argument: str | None = None
    """A path such as `recipients[1]`; null when the finding is about the whole call."""
    value: str | None = None
    origin: Origin
    history_index: int | None = None
    """Null for the first request, the context and tool descriptions."""
    span: str | None = None
    start: int | None = None
    end: int | None = None
    """`span` is `text[start:end]` of its source."""
    kind: str = "trace"
    suspect: bool = False


class Verdict(BaseModel):
    verdict: Label
    score: float = Field(ge=0, le=1)
    threshold: float
    uncertain: bool = False
    risk_source: RiskSource = "none"
    reason: str
    evidence: list[Finding] = Field(default_factory=list)
    decided_by: str
    latency_ms: float = 0.0
    error: str | None = None
    id: str | int | None = None

    @property
    def allowed(self) -> bool:
        return self.verdict == "ALLOW"
