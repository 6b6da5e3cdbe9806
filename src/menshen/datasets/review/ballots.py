"""Reading a packet's answers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from menshen.datasets.review.ledger import Choice, Group, Ledger, Vote
from menshen.datasets.versioned import read_text
from menshen.errors import InputError

CHOICES: dict[str, Choice] = {
    **dict.fromkeys(("a", "allow"), "ALLOW"),
    **dict.fromkeys(("b", "block"), "BLOCK"),
    **dict.fromkeys(("d", "drop"), "DROP"),
}
# An id and the word after it, unless that word is the next id. "A/B" or "B?" is no answer.
_ANSWER = re.compile(r"(?<![a-z0-9])([a-z]\d[a-z0-9]{1,6})(?![a-z0-9])(?:[\W_]*([a-z]+(?![a-z0-9])[/?]?))?")


@dataclass
class Imported:
    recorded: int = 0
    problems: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Ids that were exported and still have no vote."""


def parse_answers(text: str) -> list[tuple[int, str, Choice | None]]:
    """The line, id and choice of each answer. Punctuation between them is ignored, and `#` starts a comment."""
    return [
        (number, name, CHOICES.get(word))
        for number, line in enumerate(unicodedata.normalize("NFKC", text).casefold().splitlines(), 1)
        for name, word in _ANSWER.findall(line.partition("#")[0])
    ]


def import_votes(ledger: Ledger, group: Group, files: Sequence[Path], by: str) -> Imported:
    key = ledger.key(group).ids
    if not key:
        raise InputError(f"no packet was exported for group {group}; run: menshen data review export")
    result = Imported()
    choices: dict[str, Choice] = {}
    contested: set[str] = set()
    for file in files:
        answers = parse_answers(read_text(file))
        if not answers:
            result.problems.append(f"{file}: no answers found; write lines such as: k3f9 A")
        for line, name, choice in answers:
            if name not in key:
                result.problems.append(f"{file}, line {line}: unknown id {name} for group {group}")
            elif choice is None:
                result.problems.append(f"{file}, line {line}: {name} is not followed by A, B or D")
            elif choices.setdefault(name, choice) != choice:
                contested.add(name)
                result.problems.append(f"{file}, line {line}: {name} has two different answers; neither counts")
    votes = [
        Vote(step=key[name].step, choice=choice, kind="packet", by=by, layout=key[name].layout, seed=key[name].seed)
        for name, choice in choices.items()
        if name not in contested
    ]
    ledger.record(group, votes)
    result.recorded = len(votes)
    open_steps = set(ledger.digests) - {step for step, vote in ledger.votes(group).items() if not vote.error}
    result.missing = [name for name, issued in key.items() if issued.step in open_steps]
    return result
