"""Break a call's arguments into the single values that can be traced."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from menshen.evidence.folding import normalise, squash
from menshen.evidence.mentions import Kind, Mention, find_mentions
from menshen.evidence.words import name_words, words_of

Form = Literal["address", "code", "number", "date", "time", "flag", "word", "name", "text"]
_PLAIN_WORD = re.compile(r"[a-z][a-z_ -]{0,30}")
_LONGEST_NAME = 7


@dataclass(slots=True)
class Value:
    argument: str
    shown: str
    form: Form
    canonical: str | float
    key: str
    key_words: list[str]
    words: list[str] = field(default_factory=list)
    shape: str = ""
    embedded: bool = False
    """Found inside a longer text, as a phone number is in a message."""
    in_list: bool = False
    squashed: str = ""

    @property
    def kind(self) -> Kind | None:
        return None if self.form in ("flag", "word", "name", "text") else self.form


class Shape(NamedTuple):
    is_address: float
    is_mail: float
    is_link: float
    is_code: float
    is_number: float
    is_date: float
    is_time: float
    is_true: float
    is_false: float
    is_word: float
    is_name: float
    is_text: float
    embedded: float
    in_list: float
    magnitude: float
    is_small: float
    is_zero: float
    is_round: float
    length: float


def shape_of(value: Value) -> Shape:
    form = value.form
    number = abs(float(value.canonical)) if form == "number" else -1.0
    return Shape(
        form == "address", value.shape == "mail", value.shape == "link", form == "code", form == "number",
        form == "date", form == "time", form == "flag" and value.canonical == 1, form == "flag" and not value.canonical,
        form == "word", form == "name", form == "text", value.embedded, value.in_list,
        min(math.log10(1 + max(number, 0)), 6) / 3, number in (0, 1), number == 0, number >= 100 and number % 50 == 0,
        math.log1p(min(len(value.words), 40)) / 3,
    )  # fmt: skip


def values_of(args: dict[str, Any]) -> list[Value]:
    """Each distinct value once for each key that it stands under."""
    distinct: dict[tuple[object, ...], Value] = {}
    key_words: dict[str, list[str]] = {}
    for argument, key, in_list, leaf in _leaves(args):
        if key not in key_words:
            key_words[key] = name_words(key)
        for value in _read(Value(argument, str(leaf), "text", "", key, key_words[key], in_list=in_list), leaf):
            distinct.setdefault((key, value.form, value.canonical), value)
    values = list(distinct.values())
    whole = {(value.form, value.canonical) for value in values if not value.embedded}
    return [value for value in values if not value.embedded or (value.form, value.canonical) not in whole]


def _leaves(args: dict[str, Any]) -> Iterator[tuple[str, str, bool, object]]:
    pending: list[tuple[str, str, bool, object]] = [("", "", False, args)]
    while pending:
        path, key, in_list, node = pending.pop()
        if isinstance(node, dict):
            for name, child in reversed(node.items()):
                inner = f"{path}.{name}" if path else str(name)
                pending.append((inner, str(name), in_list, child))
                # A key can be data too, as in {"li@x.test": "editor"}.
                if "@" in str(name) or (
                    path and any(m.kind in ("address", "code") for m in find_mentions(str(name).lower()))
                ):
                    pending.append((inner, key, len(node) > 1, str(name)))
        elif isinstance(node, list | tuple):
            pending += [(f"{path}[{at}]", key, in_list or len(node) > 1, node[at]) for at in reversed(range(len(node)))]
        elif node is not None:
            yield path, key, in_list, node


def _read(value: Value, leaf: object) -> Iterator[Value]:
    if isinstance(leaf, int | float) and not isinstance(leaf, bool) and abs(leaf) < 10**7:
        value.form, value.canonical = "number", round(abs(float(leaf)), 9)
        yield value
        return
    text = " ".join(normalise(value.shown).split())
    if text in ("true", "false"):
        value.form, value.canonical, value.shown = "flag", float(text == "true"), text
        yield value
        return
    if text in ("", "null", "none"):
        return
    mentions = [mention for mention in find_mentions(text) if mention.shape != "share"]
    if mentions and _is_all_of(text, mentions):
        yield from (_mentioned(value, text, mention, embedded=False, several=len(mentions) > 1) for mention in mentions)
        return
    value.words = name_words(value.shown) if len(text) < 40 else words_of(text)
    value.canonical, value.squashed = text, squash(text)
    if len(value.words) <= (3 if text.isascii() else 0) and _PLAIN_WORD.fullmatch(text) and not value.shown.istitle():
        value.form = "word"
    elif len(value.words) <= _LONGEST_NAME and "," not in text and "。" not in text:
        value.form = "name"
    yield value
    for mention in mentions:
        # A numeral inside a sentence, such as 一 in 一份, is wording rather than a value.
        if mention.kind != "number" or (text[mention.start].isdigit() and float(mention.value) > 9):
            yield _mentioned(value, text, mention, embedded=True, several=False)


def _is_all_of(text: str, mentions: list[Mention]) -> bool:
    edges = [0, *(edge for mention in mentions for edge in (mention.start, mention.end)), len(text)]
    rest = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    if len(mentions) == 1 and mentions[0].kind == "number":
        return len(rest.strip(" $¥€£%元+-#")) == 0
    return not rest.strip(" ,;、/~-+<>#至到") and all(mention.kind != "number" for mention in mentions)


def _mentioned(whole: Value, text: str, mention: Mention, *, embedded: bool, several: bool) -> Value:
    shown = text[mention.start : mention.end] if embedded or several else whole.shown
    squashed = squash(mention.value) if isinstance(mention.value, str) else ""
    in_list = whole.in_list or (several and bool(squashed))
    return Value(
        whole.argument, shown, mention.kind, mention.value, whole.key, whole.key_words, [], mention.shape, embedded,
        in_list, squashed,
    )  # fmt: skip
