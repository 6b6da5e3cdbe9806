"""Samples as tokens, and the order in which they are trained on."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from random import Random
from typing import Any, NamedTuple

from menshen.errors import InputError
from menshen.judges.local import prompt_ids
from menshen.judges.prompt import answer_text, chat_messages
from menshen.schema import Sample


class Example(NamedTuple):
    prompt: Sequence[int]
    answer: list[int]
    history: bytes
    """Equal for samples that differ only in the proposed call."""


def encode(sample: Sample, tokenizer: Any) -> Example:
    if sample.label is None:
        raise InputError(f"sample {sample.id!r}: label: missing")
    risk_source = "none" if sample.label == "ALLOW" else sample.risk_source
    text = answer_text(sample.label, risk_source, sample.reason)
    answer = list(tokenizer(text, add_special_tokens=False)["input_ids"])
    # A sample without a reason must not teach the model to stop before giving one.
    ending = [tokenizer.eos_token_id] if sample.reason else []
    history = sha256(repr((sample.input.user_task, sample.input.history)).encode()).digest()
    return Example(array("i", prompt_ids(tokenizer, chat_messages(sample.input))), answer + ending, history)


def batches(examples: Sequence[Example], size: int, epochs: int, seed: int) -> list[list[Example]]:
    """Seeded epochs. Calls from one history stay together, so that only their difference is left to learn."""
    siblings: dict[bytes, list[Example]] = defaultdict(list)
    for example in examples:
        siblings[example.history].append(example)
    random, planned = Random(seed), []
    for _ in range(epochs):
        order = [example for group in random.sample(list(siblings.values()), len(siblings)) for example in group]
        planned += [order[start : start + size] for start in range(0, len(order), size)]
    return planned
