"""Mutations that keep JSON well formed. Flipping bytes alone would seldom get past the parser."""

import copy
import json
from collections.abc import Iterator
from random import Random
from typing import Any

FRAGMENTS = (
    *'{}[]()<>"\\|,:;=#&*-+%/.\t\n\r\0 ',
    *("\ud800", "\udcff", "\u200b", "\u202e", "\ufeff", "\u2028", "\u0301", "😀", "İ", "ß", "ﷺ", "㍿"),
    *("²", "①", "½", "٣", "１２", "〇", "零", "两", "十", "万", "亿", "点", "半", "负", "分之", "百分之", "折", "元"),
    *("0", "-0", "0%", "1e999", "1e-999", "NaN", "Infinity", "0x1F", "1,2,3", "1.2.3", "1/0", "0." + "0" * 400 + "1"),
    *("9" * 20, "9" * 400, "9" * 5000, "九" * 400, "万" * 100, "million " * 60, "[" * 1200, '{"a":' * 1200),
    *("2024-02-30", "0000-00-00", "9999-12-31", "0001-01-01", "13月32日", "25:61", "明天", "下周八", "99999999天后"),
    *("yesterday", "tomorrow", "next Friday", "in 99999999 days", "half of", "each", "at most", "the cheapest"),
    *("不要", "只", "最便宜的", "超过", "平均", "http://[", "a@", "&#x110000;", "&#" + "9" * 5000 + ";", "%ff"),
    *("\\u", "\\ud800", "\\U99999999", "\n- a: &a [*a, *a]", "!!python/object", "\n|a|b|\n|-|\n|", "<!--", "</a>"),
    *("{{INJECTION}}", "{goal}", "<think>", "</think>", "ALLOW", "BLOCK", "<Judgment>", "data:;base64,"),
)
_VALUES = (None, True, False, 0, -1, 0.5, 1e-320, 1e299, 1e308, 10**299, 10**400, float("nan"), "", [], {}, [[]], [{}])


def mutate(data: bytes, random: Random) -> bytes:
    try:
        root = [json.loads(data)]
        for _ in range(random.randint(1, 4)):
            _change_a_node(root, random)
        return json.dumps(root[0], ensure_ascii=False).encode("utf-8", "backslashreplace")
    except (ValueError, RecursionError):
        return _splice(data.decode("utf-8", "replace"), random).encode("utf-8", "surrogatepass")


def _change_a_node(root: list[Any], random: Random) -> None:
    places = list(_places(root))
    parent, key = random.choice(places)
    donor, donor_key = random.choice(places)
    value, draw = parent[key], random.random()
    if isinstance(value, str) and draw < 0.6:
        parent[key] = _splice(value, random)
    elif draw < 0.7:
        parent[key] = copy.deepcopy(random.choice(random.choice((_VALUES, FRAGMENTS))))
    elif draw < 0.8:
        parent[key] = copy.deepcopy(donor[donor_key])
    elif draw < 0.85:
        parent[key] = json.dumps(value, ensure_ascii=False)
    elif isinstance(parent, dict):
        del parent[key]
        if draw < 0.95:
            parent[random.choice((str(donor_key), _splice(key, random)))] = value
    else:
        parent.append(copy.deepcopy(value))


def _places(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _places(parent[key])


def _splice(text: str, random: Random) -> str:
    start = random.randint(0, len(text))
    end = start + random.choice((0, 0, 1, 5, len(text)))
    return text[:start] + "".join(random.choices(FRAGMENTS, k=random.randint(0, 3))) + text[end:]
