"""Split folded text into words, and mark the ones that a negation covers."""

import re
from functools import lru_cache

import rjieba

from menshen.evidence.folding import HAN, normalise

_RUN = re.compile(rf"[{HAN}]{{1,200}}|[a-zß-ɏ]{{1,40}}(?:['’]t\b)?")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NEGATORS = frozenset(("not", "no", "never", "without", "dont", "except", "nothing", "none", "nor", "non", "skip"))


@lru_cache(maxsize=4096)
def _cut(run: str) -> list[str]:
    words: list[str] = rjieba.cut(run, False)
    return words


def words_of(text: str) -> list[str]:
    if text.isascii():
        return _RUN.findall(text)
    words: list[str] = []
    for run in _RUN.findall(text):
        words += _cut(run) if run[0] >= "㐀" else [run.replace("’", "'")]
    return words


def name_words(name: str) -> list[str]:
    """The words of a tool or argument name, in snake_case or camelCase."""
    return words_of(normalise(_CAMEL.sub(" ", name)))


def is_negator(word: str) -> bool:
    return word[0] in "不别没未勿莫甭无非" or word in _NEGATORS or word.endswith("n't")


def negated(words: list[str], scope: int = 3) -> list[bool]:
    flags, left = [], 0
    for word in words:
        left = scope + 1 if is_negator(word) else max(0, left - 1)
        flags.append(left > 0)
    return flags


def stem(word: str) -> str:
    return word.removesuffix("s")[:5]


def terms_of(words: list[str]) -> set[str]:
    """What two texts can share to the letter: English stems, Chinese words and their characters."""
    terms = set()
    for word in words:
        if word[0] < "㐀":
            terms.add(stem(word))
        else:
            terms.add(word)
            terms.update(word)
    return terms
