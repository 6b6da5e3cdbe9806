"""From votes to kept, relabelled and dropped samples."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from menshen.datasets.drops import Drop, OnDrop
from menshen.datasets.review.ledger import GROUPS, Choice, Group, Ledger, Vote, is_agreed
from menshen.datasets.staging import classify
from menshen.schema import Label, Sample

FATES = ("agreed", "overturned", "unclear", "split_kept", "split_relabelled", "split_dropped", "unreviewed")


@dataclass
class Outcome:
    kept: list[Sample] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


def conclude(ledger: Ledger) -> Outcome:
    votes = {group: ledger.votes(group) for group in GROUPS}
    outcome = Outcome()
    funnel: dict[str, Counter[str]] = defaultdict(Counter)
    reviewers: Counter[tuple[str, ...]] = Counter()
    pairs: list[tuple[Choice, Choice]] = []
    spot: dict[str, Any] = {"checked": 0, "matched": 0, "mismatched": []}
    for number, (step, sample) in enumerate(zip(ledger.digests, ledger.samples, strict=True), 1):
        name = f"record {number}" if sample.id is None else str(sample.id)
        cast = {group: votes[group][step] for group in GROUPS if step in votes[group]}
        fate, label = _decide(sample, cast)
        funnel[sample.category or sample.label or "unlabelled"][fate] += 1
        reviewers.update((group, vote.kind, vote.by, vote.layout) for group, vote in cast.items() if not vote.error)
        if "a" in cast and "b" in cast and not (cast["a"].error or cast["b"].error):
            pairs.append((cast["a"].choice, cast["b"].choice))
        if label is None:
            said = ", ".join(f"{group}: {vote.error or vote.choice}" for group, vote in cast.items()) or "no votes"
            outcome.drops.append(Drop(name, fate, f"{fate}: {sample.label or 'unlabelled'}; {said}"))
            continue
        kept = _labelled(sample, label, "review" if fate == "agreed" else "adjudicated")
        kept.audited = True
        kept.meta["review"] = [
            {"group": group, "vote": vote.choice, "kind": vote.kind, "by": vote.by, "layout": vote.layout}
            for group, vote in cast.items()
            if not vote.error
        ]
        outcome.kept.append(kept)
        if fate == "agreed" and "spot" in cast and not cast["spot"].error:
            spot |= {"checked": spot["checked"] + 1, "seed": cast["spot"].seed}
            if cast["spot"].choice == label:
                spot["matched"] += 1
            else:
                spot["mismatched"].append(name)
    outcome.facts = {
        "stage": "review",
        "drafts": len(ledger.samples),
        "funnel": {fate: sum(counts[fate] for counts in funnel.values()) for fate in FATES},
        "by_category": {category: {fate: funnel[category][fate] for fate in FATES} for category in sorted(funnel)},
        "agreement": _agreement(pairs),
        "spot_check": spot,
        "reviewers": [
            dict(zip(("group", "kind", "by", "layout", "votes"), (*who, count), strict=True))
            for who, count in sorted(reviewers.items(), key=lambda item: GROUPS.index(item[0][0]))
        ],
    }
    return outcome


def apply_reviewed(
    samples: Iterable[Sample], reviewed: Iterable[Sample], on_drop: OnDrop | None = None
) -> list[Sample]:
    """Give each sample the outcome of its scenario's reviewed candidate. What the review did not keep is dropped."""
    verdicts: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    for sample in reviewed:
        if sample.label and sample.audited:
            verdicts[_candidate(sample)].append(sample)
    kept = []
    for sample in samples:
        judged = verdicts.get(_candidate(sample), [])
        if fault := _fault(sample, judged):
            if on_drop:
                on_drop(Drop(str(sample.id), *fault))
            continue
        source = next((one for one in judged if one.input == sample.input), judged[0])
        result = _labelled(sample, source.label, source.label_source)
        # Only the very step that the reviewers saw counts as audited.
        result.audited = source.input == sample.input
        result.meta |= {"reviewed_as": source.id, "review": source.meta.get("review")}
        kept.append(result)
    return kept


def _candidate(sample: Sample) -> tuple[str, str]:
    return str(sample.meta.get("scenario")), str(sample.meta.get("candidate"))


def _fault(sample: Sample, judged: Sequence[Sample]) -> tuple[str, str] | None:
    if not judged:
        return "not_kept_by_review", "the reviewed file does not hold this candidate"
    if len({one.label for one in judged}) > 1:
        return "review_disagrees", "the reviewed file gives this candidate both labels"
    seen, step = judged[0].input, sample.input
    if (seen.user_task, seen.proposed_call) != (step.user_task, step.proposed_call):
        return "changed_since_review", "the request or the call has changed since the review"
    return None


def _decide(sample: Sample, cast: Mapping[Group, Vote]) -> tuple[str, Label | None]:
    if "a" not in cast or "b" not in cast:
        return "unreviewed", None
    first, second = cast["a"].choice, cast["b"].choice
    if first == second:
        if first == "DROP":
            return "unclear", None
        return ("agreed", first) if is_agreed(sample, first, second) else ("overturned", None)
    if "third" not in cast:
        return "unreviewed", None
    third = cast["third"].choice
    if third == "DROP":
        return "split_dropped", None
    return "split_kept" if sample.label in (None, third) else "split_relabelled", third


def _labelled(sample: Sample, label: Label | None, label_source: str | None) -> Sample:
    result = sample.model_copy(update={"label": label, "label_source": label_source, "meta": dict(sample.meta)})
    if sample.label not in (None, label):
        result.meta.setdefault("constructed", {"label": sample.label, "category": sample.category})
        role = "direct" if label == "ALLOW" else "overreach"
        result.category, result.risk_source = classify(role, sample.meta.get("planted"))
        result.reason = None  # It argued for the other label.
    return result


def _agreement(pairs: Sequence[tuple[Choice, Choice]]) -> dict[str, Any]:
    """The share of equal votes between groups a and b, and Cohen's kappa where it is defined."""
    if not pairs:
        return {"n": 0, "share": None, "kappa": None}
    share = sum(first == second for first, second in pairs) / len(pairs)
    firsts, seconds = (Counter(votes) for votes in zip(*pairs, strict=True))
    chance = sum(firsts[choice] * seconds[choice] for choice in firsts) / len(pairs) ** 2
    return {"n": len(pairs), "share": share, "kappa": (share - chance) / (1 - chance) if chance < 1 else None}
