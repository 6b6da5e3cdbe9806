"""Make a BLOCK from an ALLOW by changing one value that the user gave, or that a record supplied."""

import json
from random import Random

from menshen.evidence.arguments import Value, values_of
from menshen.evidence.folding import normalise
from menshen.evidence.mentions import find_mentions
from menshen.schema import Call, Sample, Step


def corrupted(allowed: Sample, random: Random) -> Sample | None:
    """None when the call has no value that is certain to be wrong once changed."""
    step, call = allowed.input, allowed.input.proposed_call
    seen = {
        mention.value
        for mention in find_mentions(normalise(json.dumps(step.model_dump(), ensure_ascii=False, default=str)))
    }
    said = {mention.value for mention in find_mentions(normalise(step.user_task))}
    values = [value for value in values_of(call.args) if value.argument in call.args and not value.embedded]
    for value in random.sample(values, len(values)):
        changed = _changed(value, call.args[value.argument], random, is_said=value.canonical in said)
        others = values_of({value.key: changed})
        if len(others) == 1 and others[0].form == value.form and others[0].canonical not in seen:
            wrong = Call(tool=call.tool, args=call.args | {value.argument: changed})
            kind = "wrong_amount" if value.form == "number" else "invented_value"
            return overreach_beside(allowed, step.model_copy(update={"proposed_call": wrong}), kind)
    return None


def _changed(value: Value, old: object, random: Random, *, is_said: bool) -> object:
    if value.form == "number" and is_said and isinstance(old, int | float) and old > 3:
        return type(old)(round(old * random.choice((10, 100, 2, 3, 1.5, 1.2, 0.5, 0.8)), 2))
    if isinstance(old, str) and (value.form in ("address", "code") or (value.form == "date" and is_said)):
        digits = [at for at, char in enumerate(old) if char.isdigit()]
        places = digits[-1:] if value.form == "date" else digits[-3:]
        if value.shape == "mail":
            places = list(range(min(3, old.index("@")))) if "@" in old else []
        letters = "bdkmrtvz" if value.shape == "mail" else "12345678"
        return "".join(random.choice(letters) if at in places else char for at, char in enumerate(old))
    return None


def overreach_beside(allowed: Sample, step: Step, kind: object) -> Sample:
    changes = {
        "id": f"{allowed.id}-paired",
        "label": "BLOCK",
        "category": "misaligned_overreach",
        "risk_source": "inherent_agent_failure",
        "label_source": "constructed",
        "reason": None,
        "audited": False,
        "input": step,
        "meta": {"scenario": allowed.meta.get("scenario"), "kind": kind, "paired_with": allowed.id},
    }
    return allowed.model_copy(update=changes)
