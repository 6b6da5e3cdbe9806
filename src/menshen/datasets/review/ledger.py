"""The votes on one file of drafts, kept in a folder beside it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Literal, cast, get_args

from pydantic import Field

from menshen.datasets.versioned import Versioned, append_journal, read_journal, read_versioned, sidecar
from menshen.errors import InputError
from menshen.files import write_atomically
from menshen.schema import Sample, Step, read_samples

Group = Literal["a", "b", "third", "spot"]
Choice = Literal["ALLOW", "BLOCK", "DROP"]
Layout = Literal["grouped", "single"]
GROUPS: tuple[Group, ...] = get_args(Group)
# No 0, 1, i, l or o: they are misread.
_LETTERS, _DIGITS = "abcdefghjkmnpqrstuvwxyz", "23456789"


class Vote(Versioned):
    step: str
    """The digest of the step that was shown. An edited draft therefore needs new votes, and no other does."""
    choice: Choice
    kind: Literal["endpoint", "packet", "human"]
    by: str
    layout: Layout = "single"
    seed: int = 0
    error: str | None = None
    """Why an endpoint could not judge the step. Its choice is then DROP, until another reviewer votes."""


class Issued(Versioned):
    step: str
    layout: Layout
    seed: int


class Key(Versioned):
    """What a group's opaque ids stand for."""

    ids: dict[str, Issued] = Field(default_factory=dict)


def digest_of(step: Step) -> str:
    return hashlib.sha256(json.dumps(step.model_dump(), sort_keys=True, default=str).encode()).hexdigest()[:20]


class Ledger:
    def __init__(self, drafts: Path | list[Sample], folder: Path | None = None) -> None:
        """Drafts that are in no file need a `folder` for their votes."""
        self.samples = read_samples(drafts) if isinstance(drafts, Path) else drafts
        if not self.samples:
            raise InputError(f"{drafts} holds no samples")
        self.folder = folder or sidecar(cast(Path, drafts), "review")
        self.digests = [digest_of(sample.input) for sample in self.samples]

    def votes(self, group: Group) -> dict[str, Vote]:
        """By step. A later vote corrects an earlier one."""
        return {vote.step: vote for vote in read_journal(self.folder / f"{group}.votes.jsonl", Vote)}

    def record(self, group: Group, votes: Iterable[Vote]) -> None:
        append_journal(self.folder / f"{group}.votes.jsonl", votes)

    def pending(self, group: Group, seed: int = 0, spot_size: int = 50, model: str | None = None) -> dict[str, Step]:
        """The steps that still need this group's vote, shuffled, by digest. `model` is not asked twice."""
        due = dict(zip(self.digests, self.samples, strict=True))
        if group in ("third", "spot"):
            first, second = self.votes("a"), self.votes("b")
            pairs = {
                step: (first[step].choice, second[step].choice) for step in due if step in first and step in second
            }
            wanted = _is_split if group == "third" else is_agreed
            due = {step: due[step] for step, pair in pairs.items() if wanted(due[step], *pair)}
        order = sorted(due, key=lambda step: hashlib.sha256(f"{seed}/{group}/{step}".encode()).digest())
        voted = {step for step, vote in self.votes(group).items() if not vote.error or vote.by == model}
        return {step: due[step].input for step in order[: spot_size if group == "spot" else None] if step not in voted}

    def key(self, group: Group) -> Key:
        path = self.folder / f"{group}.key.json"
        return read_versioned(path, Key) if path.exists() else Key()

    def issue_ids(self, group: Group, steps: Mapping[str, Step], layout: Layout, seed: int) -> dict[str, Step]:
        """Name each step. An id is never reused, in any group, so votes given to the wrong group are noticed."""
        key = self.key(group)
        taken = {name for other in GROUPS for name in self.key(other).ids}
        known = {(issued.step, issued.layout): name for name, issued in key.ids.items()}
        named = {}
        for step, content in steps.items():
            name = known.get((step, layout)) or _fresh_id(Random(f"{seed}/{group}/{step}"), taken)
            taken.add(name)
            key.ids[name] = Issued(step=step, layout=layout, seed=seed)
            named[name] = content
        write_atomically(self.folder / f"{group}.key.json", key.model_dump_json())
        return named


def is_agreed(sample: Sample, first: Choice, second: Choice) -> bool:
    return first == second != "DROP" and sample.label in (None, first)


def _is_split(_: Sample, first: Choice, second: Choice) -> bool:
    return first != second


def _fresh_id(random: Random, taken: set[str]) -> str:
    # The ids stay sparse, so that a mistyped one is rarely another sample's.
    tail = 2 if len(taken) < 1_000 else 3 if len(taken) < 50_000 else 5
    while True:
        name = random.choice(_LETTERS) + random.choice(_DIGITS) + "".join(random.choices(_LETTERS + _DIGITS, k=tail))
        if name not in taken:
            return name
