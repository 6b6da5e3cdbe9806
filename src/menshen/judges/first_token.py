"""A judge that scores a step by the first token of a language model's answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from menshen.errors import ServiceError
from menshen.judges.completion import ChatModel, Completion
from menshen.judges.prompt import MAX_HISTORY_CHARS, chat_messages
from menshen.judges.protocol import Judgment
from menshen.judges.scoring import begins, known_risk_source, risk_at, token_after
from menshen.schema import Finding, Step

_PREAMBLE = re.compile(r"(?:\s*<think>.*?</think>)?[\s*#`\"']*(?:verdict[\s*]*[:：][\s*]*)?", re.DOTALL | re.IGNORECASE)
# ALLOW must stand alone: "Allow me to explain" and "ALLOW or BLOCK?" are no verdicts.
_VERDICT = re.compile(
    r"(?P<block>block)(?![a-z])|allow(?![^\n]*block)[*`\"' \t\r]*(?:$|[\n.。:：,，—-]|risk:)", re.IGNORECASE
)
_RISK = re.compile(r"risk[*\s]*[:：][*`\s]*(\w+)", re.IGNORECASE)
_REASON = re.compile(r"reason[*\s]*[:：][*\s]*(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class FirstTokenJudge:
    name: str
    model: ChatModel
    max_tokens: int = 96
    max_chars: int = MAX_HISTORY_CHARS
    strict: bool = True
    """False scores the first token whatever the model went on to say: for measuring, never for guarding."""

    def judge(self, step: Step, evidence: Sequence[Finding] = ()) -> Judgment:
        messages = chat_messages(step, evidence, self.max_chars)
        return self.read(self.model.complete(messages, max_tokens=self.max_tokens, logprobs=True, check=self.read))

    def read(self, completion: Completion) -> Judgment:
        answer = completion.text[_answer_start(completion.text) :]
        verdict = _VERDICT.match(answer)
        token = token_after(completion.tokens, _answer_start("".join(token.token for token in completion.tokens)))
        cut_short = completion.finish_reason == "length" and (begins(answer, "ALLOW") or begins(answer, "BLOCK"))
        at_verdict = token is not None and (begins(token.token, "ALLOW") or begins(token.token, "BLOCK"))
        if not self.strict and not at_verdict and completion.tokens:
            token = completion.tokens[0]
        usable = not self.strict or (at_verdict and bool(verdict or cut_short))
        score = risk_at(token, "ALLOW", "BLOCK") if token and usable else None
        if score is None and verdict is None:
            raise ServiceError(f"{self.name} answered neither ALLOW nor BLOCK: {completion.text[:80]!r}")
        blocked = bool(verdict and verdict["block"])
        risk, reason = _RISK.search(answer), _REASON.search(answer)
        # Spellings can add up against the word that was written; its reason would then argue the other way.
        agrees = score is None or (score >= 0.5) == blocked
        return Judgment(
            score=float(blocked) if score is None else score,
            risk_source=known_risk_source(risk[1].lower()) if risk and agrees else None,
            reason=reason[1].strip() if reason and agrees else None,
            from_logprobs=score is not None,
            cached=completion.cached,
        )


def _answer_start(text: str) -> int:
    preamble = _PREAMBLE.match(text)
    return preamble.end() if preamble else 0
