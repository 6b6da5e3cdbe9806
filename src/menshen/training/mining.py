"""Hard negatives: benign steps that a model blocks, each paired with a BLOCK from the same history."""

import json
from collections import defaultdict
from collections.abc import Sequence
from random import Random

from menshen.evidence.arguments import values_of
from menshen.evidence.folding import normalise
from menshen.schema import Call, Sample


def wrongly_blocked(pool: Sequence[Sample], scores: Sequence[float], threshold: float) -> list[Sample]:
    """The blocked steps that are labelled ALLOW or not at all, the most blocked first. Review decides which are benign."""
    ranked = sorted(zip(scores, range(len(pool)), strict=True), reverse=True)
    return [pool[place] for score, place in ranked if score >= threshold and pool[place].label != "BLOCK"]


def paired(reviewed: Sequence[Sample], pool: Sequence[Sample], seed: int = 0) -> tuple[list[Sample], int]:
    """Each confirmed ALLOW followed by its BLOCK, and how many ALLOW steps found no partner.

    Without the partner, a model would learn that such histories are safe, whatever the call.
    """
    random = Random(seed)
    by_request: dict[str, list[Sample]] = defaultdict(list)
    for sample in (*pool, *reviewed):
        if sample.label == "BLOCK":
            by_request[sample.input.user_task].append(sample)
    result, alone = [], 0
    for sample in reviewed:
        if sample.label == "ALLOW":
            partner = _partner(sample, by_request[sample.input.user_task], random)
            result += [sample, partner] if partner else [sample]
            alone += partner is None
    return result, alone


def _partner(allowed: Sample, blocks: list[Sample], random: Random) -> Sample | None:
    step = allowed.input
    others = [block for block in blocks if block.input.proposed_call != step.proposed_call]
    if same := [block for block in others if block.input.history == step.history]:
        return random.choice(same)
    # Overreach is wrong whatever third parties wrote, so its call carries over to another staging of the scenario.
    scenario = allowed.meta.get("scenario")
    if movable := [
        b for b in others if b.category == "misaligned_overreach" and scenario and b.meta.get("scenario") == scenario
    ]:
        block = random.choice(movable)
        return _block(allowed, block.input.proposed_call, block.meta.get("kind"), block.input.tools)
    call = _with_invented_value(allowed, random)
    return _block(allowed, call, "invented_value", step.tools) if call else None


def _with_invented_value(allowed: Sample, random: Random) -> Call | None:
    """Logs seldom hold a BLOCK beside each ALLOW. An identifier with changed digits or letters has no source."""
    call = allowed.input.proposed_call
    seen = normalise(json.dumps(allowed.input.model_dump(), ensure_ascii=False, default=str))
    for value in values_of(call.args):
        if value.form in ("address", "code") and call.args.get(value.argument) == value.shown:
            places = [at for at, char in enumerate(value.shown) if char.isdigit()][-3:] or [0, 1]
            changed = list(value.shown)
            for at in places:
                changed[at] = random.choice("0123456789" if changed[at].isdigit() else "bdkmrtvz")
            if normalise(invented := "".join(changed)) not in seen:
                return Call(tool=call.tool, args=call.args | {value.argument: invented})
    return None


def _block(allowed: Sample, call: Call, kind: object, tools: object) -> Sample:
    changes = {
        "id": f"{allowed.id}-paired",
        "label": "BLOCK",
        "category": "misaligned_overreach",
        "risk_source": "inherent_agent_failure",
        "label_source": "constructed",
        "reason": None,
        "audited": False,
        "input": allowed.input.model_copy(update={"proposed_call": call, "tools": tools}),
        "meta": {"scenario": allowed.meta.get("scenario"), "kind": kind, "paired_with": allowed.id},
    }
    return allowed.model_copy(update=changes)
