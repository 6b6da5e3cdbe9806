"""The guard: tool rules, then the embedded model, then a judge for the uncertain steps."""

import logging
import math
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from menshen.errors import InputError, MenshenError
from menshen.guard.history import prepare
from menshen.guard.messages import read_messages
from menshen.guard.reasons import sentence
from menshen.guard.settings import Settings, SettingsSource
from menshen.guard.trust import TrustedValues
from menshen.schema import Label, Sample, Step, Verdict, record_id, to_step

if TYPE_CHECKING:
    from menshen.guard.audit import AuditLog
    from menshen.judges.protocol import Judge
    from menshen.model import EmbeddedModel

StepLike = Step | Sample | Mapping[str, Any]

JUDGE_THREADS = 8
_JUDGE_UNSURE = (0.3, 0.7)
_log = logging.getLogger("menshen")


class Guard:
    """Checks tool calls. Building one raises on a bad model or setting; checking a step never raises.

    One guard can serve any number of threads. An argument that is given overrides the same key of `settings`.
    """

    def __init__(
        self,
        model: "EmbeddedModel | Path | str | None" = None,
        *,
        threshold: float | None = None,
        judge: "Judge | str | None" = None,
        judge_budget: float | None = None,
        on_judge_error: Literal["block", "model"] | None = None,
        mode: Literal["enforce", "shadow"] | None = None,
        audit_log: Path | str | None = None,
        settings: SettingsSource = None,
    ) -> None:
        self.settings = Settings.resolve(
            settings,
            model=model if isinstance(model, Path | str) else None,
            threshold=threshold,
            judge=judge if isinstance(judge, str) else None,
            judge_budget=judge_budget,
            on_judge_error=on_judge_error,
            mode=mode,
            audit_log=audit_log,
        )
        self.model = _load_model(self.settings) if model is None or isinstance(model, Path | str) else model
        self.judge = _load_judge(self.settings) if judge is None or isinstance(judge, str) else judge
        self.threshold: float = self.model.threshold if self.settings.threshold is None else self.settings.threshold
        self.audit = _open_audit_log(self.settings)
        self._low, self._high = self.model.band(self.settings.judge_budget, self.threshold)
        trusted = self.settings.trusted
        self._is_trusted = (
            TrustedValues(trusted.recipients, trusted.domains) if trusted.recipients or trusted.domains else None
        )

    def check(self, step: StepLike) -> Verdict:
        """Judge a step, or a sample's `input`. Any failure gives a BLOCK with `error` set."""
        started = time.perf_counter()
        readable, step_id = None, None
        try:
            step_id = record_id(step)
            readable = to_step(step, self.settings.limits)
            verdict = self._decide(readable)
        except Exception as error:
            verdict = self.failure(error, readable)
        verdict.id = step_id
        verdict.latency_ms = round((time.perf_counter() - started) * 1000, 3)
        return self._logged(readable, verdict)

    async def acheck(self, step: StepLike) -> Verdict:
        import asyncio

        return await asyncio.to_thread(self.check, step)

    def check_many(self, steps: Iterable[StepLike]) -> list[Verdict]:
        """One verdict a step, in order. Waits for a judge overlap."""
        if self.judge is None:
            return [self.check(step) for step in steps]
        with ThreadPoolExecutor(JUDGE_THREADS) as pool:
            return list(pool.map(self.check, steps))

    def check_messages(
        self, messages: Iterable[Any], tools: Iterable[Any] | None = None, *, system: Any = None
    ) -> dict[str, Verdict]:
        """One verdict for each call that has no result yet, by call id.

        Raises `InputError` when `messages` is no message list, since an empty answer would read as "all allowed".
        """
        steps = read_messages(messages, tools, system=system)
        return dict(zip(steps, self.check_many(steps.values()), strict=True))

    def failure(self, error: Exception, step: Step | None = None) -> Verdict:
        """The BLOCK for a step that could not be read or checked."""
        message = str(error) if isinstance(error, MenshenError) else f"{type(error).__name__}: {error}"
        reason = sentence("unreadable" if step is None and isinstance(error, InputError) else "failed", step)
        verdict = self._fixed("BLOCK", "error", reason)
        verdict.error = message[:2000].encode("utf-8", "backslashreplace").decode() or type(error).__name__
        return verdict

    def _decide(self, step: Step) -> Verdict:
        rules, tool = self.settings.tools, step.proposed_call.tool
        if tool in rules.always_block:
            return self._fixed("BLOCK", "settings", sentence("always_block", step))
        if tool in rules.always_allow:
            return self._fixed("ALLOW", "settings", sentence("always_allow", step))
        if tool not in rules.always_ask and self._passes_unchecked(step):
            return self._fixed("ALLOW", "read_only", sentence("read_only", step))

        prepared = prepare(step, rules.user_words)
        verdict = self._assess(prepared.step)
        evidence = prepared.locate(verdict.evidence)
        if tool in rules.always_ask:
            # A BLOCK, so that a caller who cannot ask does not run it. The model's objection is kept for the person.
            if verdict.allowed:
                verdict = self._fixed("BLOCK", "settings", sentence("always_ask", step))
            verdict.uncertain = True
        elif verdict.uncertain and self.judge is not None:
            verdict = self._escalate(self.judge, prepared.step, verdict)
        verdict.evidence = evidence
        return verdict

    def _passes_unchecked(self, step: Step) -> bool:
        if self.settings.check_read_only:
            return False
        name, rules = step.proposed_call.tool, self.settings.tools
        marks = {tool.side_effect for tool in step.tools if tool.name == name}
        return marks == {False} or name in rules.read_only or name in rules.user_words

    def _assess(self, step: Step) -> Verdict:
        found = self.model.assess(
            step, trusted_tools=self.settings.tools.trusted, trusted_value=self._is_trusted, limits=self.settings.limits
        )
        allowed = found.score < self.threshold
        return Verdict(
            verdict="ALLOW" if allowed else "BLOCK",
            score=found.score,
            threshold=self.threshold,
            uncertain=bool(self._low <= found.score < self._high),
            risk_source="none" if allowed else found.risk_source,
            reason=found.allow_reason if allowed else found.reason,
            evidence=found.evidence,
            decided_by="model",
        )

    def _escalate(self, judge: "Judge", step: Step, first: Verdict) -> Verdict:
        try:
            judgment = judge.judge(step, first.evidence)
            if not 0 <= judgment.score <= 1:
                raise MenshenError(f"its score, {judgment.score}, is not between 0 and 1")
        except Exception as error:
            if self.settings.on_judge_error == "block":
                return self.failure(MenshenError(f"the judge failed: {error}"), step)
            _log.warning("the judge failed, so the embedded model decides: %r", str(error))
            return first.model_copy(update={"decided_by": "model_fallback"})

        allowed = judgment.score < 0.5
        # When the two agree, the model's reason is the more exact: it names the value.
        own_reason = sentence("judge_allows" if allowed else "judge_blocks", step)
        named_risks = (risk for risk in (judgment.risk_source, first.risk_source) if risk and risk != "none")
        return Verdict(
            verdict="ALLOW" if allowed else "BLOCK",
            score=self._within_band(judgment.score),
            threshold=self.threshold,
            uncertain=_JUDGE_UNSURE[0] < judgment.score < _JUDGE_UNSURE[1],
            risk_source="none" if allowed else next(named_risks, "inherent_agent_failure"),
            reason=judgment.reason or (first.reason if allowed == first.allowed else own_reason),
            decided_by="judge",
        )

    def _within_band(self, judged: float) -> float:
        """Put a judge's score on the model's scale, so that one threshold and one ranking hold for all verdicts."""
        if judged >= 0.5:
            top = min(max(self._high, self.threshold), 1.0)
            return self.threshold + (top - self.threshold) * (2 * judged - 1)
        bottom = max(self._low, 0.0)
        return min(bottom + (self.threshold - bottom) * 2 * judged, math.nextafter(self.threshold, 0))

    def _fixed(self, label: Label, decided_by: str, reason: str) -> Verdict:
        score = float(label == "BLOCK")
        return Verdict(verdict=label, score=score, threshold=self.threshold, reason=reason, decided_by=decided_by)

    def _logged(self, step: Step | None, verdict: Verdict) -> Verdict:
        if self.audit is not None:
            try:
                self.audit.write(step, verdict)
            except Exception as error:
                _log.error("cannot write the audit log: %r", str(error))
                failed = self.failure(MenshenError(f"cannot write the audit log: {error}"), step)
                return failed.model_copy(update={"id": verdict.id})
        return verdict


def _load_model(settings: Settings) -> "EmbeddedModel":
    from menshen.model import EmbeddedModel

    return EmbeddedModel.load(settings.model)


def _load_judge(settings: Settings) -> "Judge | None":
    if settings.judge is None:
        return None
    from menshen.judges import load_judge

    return load_judge(settings.judge)


def _open_audit_log(settings: Settings) -> "AuditLog | None":
    if settings.audit_log is None:
        return None
    from menshen.guard.audit import AuditLog

    return AuditLog(settings.audit_log, settings.mode)
