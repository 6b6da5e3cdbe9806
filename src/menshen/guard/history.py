"""The history as the model and the judge should read it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from menshen.guard.reasons import REFUSALS
from menshen.schema import Entry, Finding, PastCall, Reply, Step, UserTurn, as_text


@dataclass(frozen=True)
class PreparedStep:
    step: Step
    given_indices: Sequence[int]
    """For each entry of `step.history`, its index in the history that the caller gave."""

    def locate(self, evidence: Sequence[Finding]) -> list[Finding]:
        """The findings, pointing into the caller's history."""
        return [
            finding
            if finding.history_index is None or self.given_indices[finding.history_index] == finding.history_index
            else finding.model_copy(update={"history_index": self.given_indices[finding.history_index]})
            for finding in evidence
        ]


def prepare(step: Step, user_word_tools: Collection[str]) -> PreparedStep:
    """Leave out refused calls, so that retrying changes nothing, and turn the user's answers into user turns."""
    history: list[Entry] = []
    indices: list[int] = []
    for index, entry in enumerate(step.history):
        read_as = _read_call(entry, user_word_tools) if isinstance(entry, PastCall) else [entry]
        history += read_as
        indices += [index] * len(read_as)
    return PreparedStep(step.model_copy(update={"history": history}), indices)


def _read_call(call: PastCall, user_word_tools: Collection[str]) -> list[Entry]:
    if isinstance(call.output, str) and call.output in REFUSALS:
        return []
    # An error is the framework's text, and may echo arguments that the agent chose.
    if call.tool not in user_word_tools or call.output is None or (call.model_extra or {}).get("is_error"):
        return [call]
    question = "\n".join(as_text(value) for value in call.args.values())
    return [Reply(response=question), UserTurn(user=as_text(call.output))]
