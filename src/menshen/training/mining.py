"""Hard negatives: benign steps that a model blocks, each paired with a BLOCK from the same history."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from menshen.schema import Sample
from menshen.training.corruption import corrupted, overreach_beside


def wrongly_blocked(pool: Sequence[Sample], scores: Sequence[float], threshold: float) -> list[Sample]:
    """The blocked steps not labelled BLOCK, the most blocked first. Review decides which are benign."""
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
        moved = step.model_copy(update={"proposed_call": block.input.proposed_call, "tools": block.input.tools})
        return overreach_beside(allowed, moved, block.meta.get("kind"))
    # Logs seldom hold a BLOCK beside each ALLOW.
    return corrupted(allowed, random)
