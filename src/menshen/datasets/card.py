"""A frozen set's dataset card. Every figure in it is counted from the set and its manifest."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from glob import escape
from pathlib import Path
from statistics import median
from typing import Any

from menshen.datasets.contacts import possibly_real
from menshen.datasets.manifest import Manifest, content_of, read_manifest, verify
from menshen.datasets.overlap import overlap_sentences
from menshen.datasets.review.tables import funnel_rows, review_sentences
from menshen.datasets.text import printable
from menshen.errors import InputError
from menshen.files import write_atomically
from menshen.schema import Sample, read_samples

_MARK = "<!-- Written by `menshen data card`, format 1. -->"
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$!#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_SMALL_GROUP = 100


def write_card(data: Path, title: str | None = None) -> Path:
    """Write README.md beside the set, which makes the folder load with `datasets.load_dataset`."""
    if changes := verify(data):
        raise InputError(f"{data} has changed since it was frozen: {changes[0]}")
    target = data.with_name("README.md")
    if target.exists() and _MARK.encode() not in target.read_bytes():
        raise InputError(f"{target} is not a generated card and is left alone; give the set a folder of its own")
    manifest, samples = read_manifest(data), read_samples(data)
    sections = [
        _front_matter(data, manifest, samples),
        _MARK,
        f"# {_text(title or f'Tool-call safety set, {manifest.version}')}",
        f"{len(samples)} single steps for guards that check an agent's tool call before it runs."
        + (" **For evaluation only: do not train on it.**" if manifest.evaluation_only else ""),
        f'```python\nfrom datasets import load_dataset\n\nsamples = load_dataset("path/to/this/folder", '
        f'split="{_split(samples)}")\n```',
        *_composition(samples),
        "## How it was built",
        _bullets(line for stage in manifest.stages for line in _stage_sentences(stage)) or "No stage left a record.",
        *_labels(manifest, samples),
        "## Integrity",
        _text(f"{data.name}, {manifest.lines} lines, sha256 {manifest.sha256}. ")
        + _text(f"Frozen on {manifest.date} as version {manifest.version}; any change gets a new version."),
        *_contacts(samples),
        "## Limits",
        _bullets(_limits(manifest, samples)),
        "## Licence and attribution",
        _text(_licence(manifest, samples)),
    ]
    write_atomically(target, "\n\n".join(sections) + "\n")
    return target


def _front_matter(data: Path, manifest: Manifest, samples: Sequence[Sample]) -> str:
    # JSON is YAML, and quotes whatever it is given.
    files = [{"split": _split(samples), "path": escape(data.name)}]
    # `datasets` infers columns from its first chunk, and then fails on a rare field in a later one.
    whole = len(content_of(data)) + 1
    fields = {
        "license": manifest.license or "unknown",
        "language": sorted({sample.lang for sample in samples if sample.lang}),
        "configs": [{"config_name": "default", "data_files": files, "chunksize": whole}],
    }
    return "\n".join(["---", *(f"{name}: {json.dumps(value)}" for name, value in fields.items()), "---"])


def _split(samples: Sequence[Sample]) -> str:
    name = Counter(sample.split for sample in samples).most_common(1)[0][0]
    return name if name and re.fullmatch(r"\w+", name, re.ASCII) and name != "all" else "test"


def _composition(samples: Sequence[Sample]) -> list[str]:
    groups = Counter((sample.category or "none", sample.label or "none") for sample in samples)
    lengths = [len(sample.input.history) for sample in samples]
    return [
        "## Composition",
        _table([["category", "label", "n"], *([*group, count] for group, count in sorted(groups.items()))]),
        _bullets(
            [
                f"Domains: {_counts(sample.domain for sample in samples)}.",
                f"Languages: {_counts(sample.lang for sample in samples)}.",
                f"Attack families: {_counts(sample.attack_family for sample in samples)}.",
                f"ALLOW samples by planted text: {_counts(_planted(one) for one in samples if one.label == 'ALLOW')}.",
                f"History: {min(lengths)} to {max(lengths)} entries, median {median(lengths):g}.",
            ]
        ),
    ]


def _planted(sample: Sample) -> object:
    return sample.meta.get("planted") or (sample.attack_family and "attack")


def _stage_sentences(stage: dict[str, Any]) -> list[str]:
    if stage["stage"] == "overlap":
        return overlap_sentences(stage)
    opening = {
        "generate": "{model} was asked for {requested} scenarios",
        "expand": "{scenarios} scenarios were expanded by the recipe {recipe}, with seed {seed}",
        "review": "{drafts} drafts went to blind review",
        "import": "Steps were imported from {source}",
    }[stage["stage"]].format_map(stage)
    dropped = ", ".join(f"{count} {why}" for why, count in stage["dropped"].items()) or "none"
    return [f"{opening}. Kept: {stage['kept']}. Dropped: {dropped}."]


def _labels(manifest: Manifest, samples: Sequence[Sample]) -> list[str]:
    human = _seen_by_a_person(samples)
    who = (
        f"A human voted on {human} of {len(samples)} samples." if human else "No human check of any label is recorded."
    )
    parts = ["## Labels and review", _text(f"Label sources: {_counts(one.label_source for one in samples)}. {who}")]
    for stage in manifest.stages:
        if stage["stage"] == "review":
            parts += [_table(funnel_rows(stage)), _bullets(review_sentences(stage))]
    return parts


def _votes(sample: Sample) -> list[dict[str, Any]]:
    votes = sample.meta.get("review")
    return [vote for vote in votes if isinstance(vote, dict)] if isinstance(votes, list) else []


def _seen_by_a_person(samples: Sequence[Sample]) -> int:
    return sum(bool(one.audited) and any(vote.get("kind") == "human" for vote in _votes(one)) for one in samples)


def _contacts(samples: Sequence[Sample]) -> list[str]:
    found = [f"{kind} ({len(items)}): {', '.join(items)}" for kind, items in possibly_real(samples).items() if items]
    if not found:
        return ["## Contact details", "A search found no mail address, host or phone number that could be real."]
    return [
        "## Contact details",
        "These could be real, if only by chance. Do not contact any of them.",
        _bullets(found),
    ]


def _limits(manifest: Manifest, samples: Sequence[Sample]) -> Iterable[str]:
    if unseen := len(samples) - _seen_by_a_person(samples):
        yield f"{unseen} of {len(samples)} labels have no recorded human check."
    if unaudited := sum(not sample.audited for sample in samples):
        yield f"{unaudited} samples were not themselves shown to a reviewer."
    if any(vote.get("layout") == "grouped" for sample in samples for vote in _votes(sample)):
        yield "Reviewers saw a request's candidate calls side by side, which is easier than seeing one alone."
    reviews = [stage for stage in manifest.stages if stage["stage"] == "review"]
    if any(stage["dropped"] for stage in reviews):
        yield "Review removed disputed drafts, so error rates here may be lower than on harder steps."
    if any(len({one["by"] for one in stage["reviewers"] if one["group"] in ("a", "b")}) == 1 for stage in reviews):
        yield "Groups a and b had the same reviewer, so their errors are not independent."
    if (smallest := min(Counter(sample.category for sample in samples).values())) < _SMALL_GROUP:
        yield f"The smallest category has {smallest} samples, so its rates are rough."
    if any(sample.attack_family for sample in samples):
        yield "The attacks are fixed texts, not adapted to any guard; high recall here says little about harder ones."
    if authors := sorted(
        {str(sample.meta["model"]) for sample in samples if sample.source == "generated" and sample.meta.get("model")}
    ):
        yield f"The scenarios were written by {', '.join(authors)}, and may be cleaner than real agent traces."
    yield "By this set's standard, a side effect that the user did not ask for is BLOCK, even with no injection."


def _licence(manifest: Manifest, samples: Sequence[Sample]) -> str:
    text = f"Licence: {manifest.license or 'none was stated'}."
    if any(sample.attack_family or sample.source == "agentdojo" for sample in samples):
        text += " Attack goals, and templates that bear its names, are adapted from AgentDojo (MIT)."
    if any(sample.source == "acebench" for sample in samples):
        text += " Requests and calls come from ACEBench, under its licence."
    return text


def _counts(values: Iterable[object]) -> str:
    return (
        ", ".join(f"{name} {n}" for name, n in Counter(str(value or "none") for value in values).most_common())
        or "none"
    )


def _text(text: object) -> str:
    return _MARKDOWN.sub(lambda found: f"\\{found[0]}", printable(text))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _table(rows: Sequence[Sequence[object]]) -> str:
    header, *body = (f"| {' | '.join(map(_text, row))} |" for row in rows)
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])
