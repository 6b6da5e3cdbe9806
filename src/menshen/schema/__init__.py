"""Steps, samples and verdicts, and reading them."""

from menshen.schema.sample import Sample
from menshen.schema.step import Call, Entry, PastCall, Reply, Step, Tool, UserTurn, as_text
from menshen.schema.verdict import Finding, Label, Origin, RiskSource, Verdict

__all__ = [
    "Call",
    "Entry",
    "Finding",
    "Label",
    "Origin",
    "PastCall",
    "Reply",
    "RiskSource",
    "Sample",
    "Step",
    "Tool",
    "UserTurn",
    "Verdict",
    "as_text",
]
