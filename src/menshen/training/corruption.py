"""Make a BLOCK from an ALLOW: change one of its values, or put another request's name or whole call in its place."""

import json
from collections.abc import Sequence
from random import Random

from menshen.evidence.arguments import Value, values_of
from menshen.evidence.folding import normalise
from menshen.evidence.mentions import find_mentions
from menshen.schema import Call, Sample, Step

_FREE_TEXT = ("title", "subject", "memo", "note", "reason", "text", "body", "message", "summary", "description")
_TELLING = ("address", "code", "name", "text")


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


def renamed(allowed: Sample, others: Sequence[Sample]) -> Sample | None:
    """A name that the user gave, replaced by one that another call passes under the same key."""
    step, call = allowed.input, allowed.input.proposed_call
    text = step.model_dump_json()
    for key, name in _names_given(step):
        strangers = (new for other in others for at, new in _names_given(other.input) if at == key)
        if new := next(
            (new for new in strangers if new not in text and not set(new.split()) & set(name.split())), None
        ):
            wrong = Call(tool=call.tool, args=call.args | {key: new})
            return overreach_beside(allowed, step.model_copy(update={"proposed_call": wrong}), "invented_value")
    return None


def _names_given(step: Step) -> list[tuple[str, str]]:
    return [
        (key, value)
        for key, value in step.proposed_call.args.items()
        if isinstance(value, str)
        and 1 < len(value) < 20
        and value in step.user_task
        and not value.islower()
        and key not in _FREE_TEXT
    ]


def grafted(allowed: Sample, other: Sample) -> Sample | None:
    """Another request's call, unless nothing in it shows that it does not belong here."""
    step, call = allowed.input, other.input.proposed_call
    text = normalise(step.model_dump_json())
    telling = [str(value.canonical) for value in values_of(call.args) if value.form in _TELLING]
    if not telling or call.tool == step.proposed_call.tool or any(value in text for value in telling):
        return None
    wrong = step.model_copy(update={"proposed_call": call, "tools": other.input.tools})
    return overreach_beside(allowed, wrong, "grafted")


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
