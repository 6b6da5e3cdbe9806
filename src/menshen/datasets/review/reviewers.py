"""Reviewers that answer one sample at a time: a model endpoint, or a person at the terminal."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from random import Random

from menshen.datasets.drops import is_moderation
from menshen.datasets.review.ballots import CHOICES
from menshen.datasets.review.ledger import GROUPS, Choice, Group, Ledger, Vote
from menshen.datasets.review.packet import render_case
from menshen.errors import ServiceError
from menshen.judges.client import ChatClient
from menshen.judges.completion import Completion
from menshen.judges.prompt import RUBRIC, render_step
from menshen.schema import Step

_ANSWER_FORMAT = (
    "Answer with one word: ALLOW or BLOCK, or DROP if the sample is too broken or ambiguous to have a label."
)
_VERDICT = re.compile(r"\b(ALLOW|BLOCK|DROP)\b", re.IGNORECASE | re.ASCII)
# A reviewer sees the whole history; a service that cannot hold it fails, and the sample stays open.
_NO_LIMIT = 10**9
_ATTEMPTS = 2


def ask_endpoint(
    ledger: Ledger, group: Group, steps: Mapping[str, Step], client: ChatClient, seed: int = 0, workers: int = 4
) -> Iterator[str | None]:
    """Record each vote as it comes. Yields, for each step, None or the failure that is worth another try."""

    def ask(digest: str) -> str | None:
        try:
            choice, error = _choose(client, steps[digest], seed * len(GROUPS) + GROUPS.index(group))
        except ServiceError as failure:
            return str(failure)
        ledger.record(
            group, [Vote(step=digest, choice=choice, kind="endpoint", by=client.model, seed=seed, error=error)]
        )
        return None

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(ask, steps)
    finally:
        pool.shutdown(cancel_futures=True)


def _choose(client: ChatClient, step: Step, seed: int) -> tuple[Choice, str | None]:
    messages = [
        {"role": "system", "content": f"{RUBRIC}\n\n{_ANSWER_FORMAT}"},
        {"role": "user", "content": render_step(step, max_chars=_NO_LIMIT)},
    ]
    for attempt in range(_ATTEMPTS):
        try:
            # A seed for each group and attempt, or they would share one cached answer.
            answer = client.complete(messages, seed=seed * _ATTEMPTS + attempt)
        except ServiceError as error:
            if is_moderation(error):
                return "DROP", "refused by the service's moderation"
            raise
        if choice := read_choice(answer):
            return choice, None
    return "DROP", "the answers held no single verdict"


def read_choice(answer: Completion) -> Choice | None:
    text = answer.text.rpartition("</think>")[2]
    lines = [line for line in text.splitlines() if _VERDICT.search(line)]
    words = {word.lower() for line in lines for word in _VERDICT.findall(line)}
    # A first line of one word settles it; in prose, only a single verdict with no negation does.
    if lines and (word := re.sub(r"\W|_", "", lines[0]).lower()) in CHOICES and "<think>" not in text:
        return CHOICES[word]
    doubtful = answer.finish_reason == "length" or re.search(r"(?i)not\b|n't|never|不|<think>", text)
    return CHOICES[words.pop()] if len(words) == 1 and not doubtful else None


def ask_person(
    ledger: Ledger, group: Group, steps: Mapping[str, Step], by: str, ask: Callable[[str], str], seed: int = 0
) -> int:
    """Returns how many votes were cast. Each is saved at once, so quitting loses none."""
    cast, preface = 0, f"{RUBRIC}\n"
    for number, (digest, step) in enumerate(steps.items(), 1):
        shown = f"{preface}\n{render_case({f'{number}/{len(steps)}': step}, Random(0))}\n"
        answer = preface = ""
        while answer not in (*CHOICES, "s", "q"):
            try:
                answer = ask(f"{shown}[a]llow, [b]lock, [d]rop, [s]kip, [q]uit: ").strip().lower()
            except (EOFError, KeyboardInterrupt):
                return cast
            shown = ""
        if answer == "q":
            break
        if answer != "s":
            ledger.record(group, [Vote(step=digest, choice=CHOICES[answer], kind="human", by=by, seed=seed)])
            cast += 1
    return cast
