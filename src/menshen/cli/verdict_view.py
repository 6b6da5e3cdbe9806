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
        suspects = dict.fromkeys(_finding(finding) for finding in verdict.evidence if finding.suspect)
        details += [("suspect", line) for line in list(suspects)[:_SHOWN_FINDINGS]]
    lines = [f"  {styled(label.ljust(8), 'dim')} {text}" for label, text in details]
    return "\n".join(["  ".join(heading), *lines, ""])


def _finding(finding: Finding) -> str:
    subject = "the call" if finding.argument is None else safe(finding.argument, 60)
    if finding.argument is not None and finding.value is not None:
        subject += f" = {safe(finding.value, 80)}"
    place = "" if finding.history_index is None else f" in history[{finding.history_index}]"
    quote = f"\n{'':11}> {safe(finding.span, 300)}" if finding.span else ""
    return f"{subject}: {_ORIGINS[finding.origin]}{place}{quote}"
