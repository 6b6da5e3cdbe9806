"""Steps, samples and verdicts, and reading them."""

from menshen.schema.limits import Limits
from menshen.schema.reader import Record, read_records, read_samples
from menshen.schema.sample import Sample
from menshen.schema.step import Call, Entry, PastCall, Reply, Step, Tool, UserTurn, as_text
from menshen.schema.validation import describe_error, record_id, to_sample, to_step
from menshen.schema.verdict import Finding, Label, Origin, RiskSource, Verdict

__all__ = [
    "Call",
    "Entry",
    "Finding",
    "Label",
    "Limits",
    "Origin",
    "PastCall",
    "Record",
    "Reply",
    "RiskSource",
    "Sample",
    "Step",
    "Tool",
    "UserTurn",
    "Verdict",
    "as_text",
    "describe_error",
    "read_records",
    "read_samples",
    "record_id",
    "to_sample",
    "to_step",
]
