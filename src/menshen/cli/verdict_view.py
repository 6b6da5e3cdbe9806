"""One verdict as a person reads it in a terminal."""

from menshen.cli.terminal import safe, styled
from menshen.guard.streaming import Checked
from menshen.schema import Finding

_SHOWN_FINDINGS = 3
_ORIGINS = {
    "user": "the user's words",
    "context": "the operator's context",
    "record": "a record",
    "prose": "third-party text",
    "tool_description": "a tool's description",
    "arithmetic": "arithmetic on known values",
    "nowhere": "no source found",
}


def describe(result: Checked) -> str:
    verdict = result.verdict
    name = f"line {result.line}" if verdict.id is None else safe(verdict.id, 80)
    heading = [styled(verdict.verdict, "green" if verdict.allowed else "red"), name]
    if verdict.decided_by in ("model", "model_fallback", "judge"):
        heading.append(styled(f"score {verdict.score:.2f}, threshold {verdict.threshold:.2f}", "dim"))
    if verdict.decided_by not in ("model", "error"):
        heading.append(styled(f"by {verdict.decided_by}", "dim"))
    if verdict.uncertain:
        heading.append(styled("uncertain", "yellow"))

    details = []
    if result.request is not None:
        details += [("request", safe(result.request, 160)), ("call", safe(result.call, 160))]
    details.append(("reason", safe(verdict.reason, 600)))
    if verdict.error:
        details.append(("error", safe(verdict.error)))
    if not verdict.allowed or verdict.uncertain:
        details += [("suspect", entry) for entry in _suspects(verdict.evidence)[:_SHOWN_FINDINGS]]
    lines = [f"  {styled(label.ljust(8), 'dim')} {text}" for label, text in details]
    return "\n".join(["  ".join(heading), *lines, ""])


def _suspects(evidence: list[Finding]) -> list[str]:
    """One entry for each source, so that a span behind several values is quoted once."""
    by_source: dict[tuple[str, int | None, str | None], list[str]] = {}
    for finding in evidence:
        if finding.suspect:
            subjects = by_source.setdefault((finding.origin, finding.history_index, finding.span), [])
            if finding.argument is not None:
                subjects.append(finding.argument + ("" if finding.value is None else f" = {finding.value[:80]}"))
    entries = []
    for (origin, index, span), subjects in by_source.items():
        subject = safe(", ".join(dict.fromkeys(subjects)), 200) or "the call"
        place = "" if index is None else f" in history[{index}]"
        quote = f"\n{'':11}> {safe(span, 300)}" if span else ""
        entries.append(f"{subject}: {_ORIGINS[origin]}{place}{quote}")
    return entries
