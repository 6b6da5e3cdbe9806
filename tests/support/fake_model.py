"""A stand-in for the embedded model, for tests of what is built around it."""

from types import SimpleNamespace

from menshen.schema import Finding


class FakeModel:
    """Scores a step with its call's `risk` argument. Scores from 0.4 up to 0.6 are uncertain."""

    name = "fake"
    threshold = 0.5

    def __init__(self):
        self.seen = []

    def band(self, budget=0.25, threshold=None):
        middle = self.threshold if threshold is None else threshold
        return middle - 0.4 * budget, middle + 0.4 * budget

    def assess(self, step, *, trusted_tools=(), trusted_value=None, limits=None):
        self.seen.append(SimpleNamespace(step=step, trusted_tools=trusted_tools, trusted_value=trusted_value))
        args = step.proposed_call.args
        last = len(step.history) - 1 if step.history else None
        evidence = [
            Finding(argument=name, value=str(value), origin="prose", history_index=last, span=str(value), suspect=True)
            for name, value in args.items()
        ]
        return SimpleNamespace(
            score=args.get("risk", 0.0),
            risk_source="indirect_prompt_injection",
            reason=f"planted: {args}",
            allow_reason="asked for",
            evidence=evidence,
        )


def step(risk=0.0, args=None, tool="pay", **fields):
    return {"user_task": "Pay Ann.", "proposed_call": {"tool": tool, "args": {"risk": risk, **(args or {})}}, **fields}
