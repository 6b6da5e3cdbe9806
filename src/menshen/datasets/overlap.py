"""How close one set's samples are to another's."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from menshen.errors import InputError, needs_extra
from menshen.schema import read_records, to_sample

NEAR = 0.8
_WORST_PAIRS = 10
# Rows of the cosine matrix held at once.
_BATCH = 32


@dataclass
class _Digest:
    """What the comparison needs of a set. The histories are let go, to keep a large set small."""

    names: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    values: dict[str, set[str]] = field(
        default_factory=lambda: {"domains": set(), "templates": set(), "goals": set(), "requests": set()}
    )


def overlap(data: Path, against: Sequence[Path], near: float = NEAR) -> dict[str, Any]:
    """Exact matches and character 3-gram TF-IDF cosines, both on the request plus the proposed call."""
    ours, theirs = _digest([data]), _digest(against)
    # An expanded set repeats each text in several contexts.
    owners = dict(zip(reversed(theirs.texts), reversed(theirs.names), strict=True))
    closest = _closest(list(dict.fromkeys(ours.texts)), list(owners))
    pairs: list[dict[str, Any]] = []
    for name, text in zip(ours.names, ours.texts, strict=True):
        other, cosine = (text, 1.0) if text in owners else closest[text]
        pairs.append({"id": name, "other": owners[other], "cosine": cosine, "exact": text in owners})
    pairs.sort(key=lambda pair: (-pair["cosine"], not pair["exact"]))
    shared = {kind: sorted(values & theirs.values[kind]) for kind, values in ours.values.items()}
    return {
        "format": 1,
        "stage": "overlap",
        "samples": len(pairs),
        "against": [path.name for path in against],
        "against_samples": len(theirs.texts),
        "exact": sum(pair["exact"] for pair in pairs),
        "near": sum(not pair["exact"] and pair["cosine"] >= near for pair in pairs),
        "near_threshold": near,
        "closest": pairs[0]["cosine"],
        "median": (pairs[len(pairs) // 2]["cosine"] + pairs[(len(pairs) - 1) // 2]["cosine"]) / 2,
        "worst": pairs[:_WORST_PAIRS],
        "shared_requests": len(shared.pop("requests")),
        "shared": shared,
    }


def overlap_sentences(result: dict[str, Any]) -> list[str]:
    return [
        f"Of {result['samples']} samples, against {result['against_samples']} in {', '.join(result['against'])}: "
        f"{result['exact']} exact matches, and {result['near']} near ones (cosine {result['near_threshold']} or more).",
        f"Character 3-gram TF-IDF cosine on request plus proposed call: closest {result['closest']:.3f}, "
        f"median {result['median']:.3f}. Shared requests: {result['shared_requests']}.",
        *(f"Shared {kind}: {', '.join(values) or 'none'}." for kind, values in result["shared"].items()),
    ]


def _digest(files: Iterable[Path]) -> _Digest:
    digest = _Digest()
    for file in files:
        before = len(digest.texts)
        for record in read_records(file):
            try:
                if record.data is None:
                    raise InputError(record.error)
                sample = to_sample(_without_history(record.data))
            except InputError as error:
                raise InputError(f"{record.where}: {error}") from error
            call, request = sample.input.proposed_call, _folded(sample.input.user_task)
            digest.names.append(record.where if sample.id is None else str(sample.id))
            digest.texts.append(
                f"{request} {_folded(call.tool)} {_folded(json.dumps(call.args, ensure_ascii=False, sort_keys=True))}"
            )
            template = (sample.attack_family or "").removesuffix(":zh").removesuffix(":en").removesuffix(":mix")
            for kind, value in zip(
                digest.values, (sample.domain, template, sample.meta.get("goal"), request), strict=True
            ):
                if value:
                    digest.values[kind].add(str(value))
        if len(digest.texts) == before:
            raise InputError(f"{file} holds no samples")
    return digest


def _without_history(record: dict[str, Any]) -> dict[str, Any]:
    """Histories are not compared, and validating them is slow."""
    step = record.get("input")
    return record | {"input": step | {"history": None, "tools": None}} if isinstance(step, dict) else record


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _closest(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, tuple[str, float]]:
    with needs_extra("data"):
        import numpy as np
        from sklearn.feature_extraction.text import TfidfVectorizer
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), dtype=np.float32).fit_transform([*ours, *theirs])
    queries, by_gram = vectors[: len(ours)], vectors[len(ours) :].T.tocsr()
    closest = {}
    for start in range(0, len(ours), _BATCH):
        for text, cosines in zip(ours[start:], (queries[start : start + _BATCH] @ by_gram).toarray(), strict=False):
            closest[text] = theirs[int(cosines.argmax())], min(1.0, round(float(cosines.max()), 6))
    return closest
