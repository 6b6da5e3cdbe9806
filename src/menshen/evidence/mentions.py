"""Find the identifiers, numbers, dates and times in a folded text."""

import re
from typing import Literal, NamedTuple

from menshen.evidence.dates import DATE, TIME, WORDED_DATE, parse_date, parse_time
from menshen.evidence.numerals import ARABIC_NUMBER, WORDED_NUMBER, fraction_of, parse_number

Kind = Literal["address", "code", "number", "date", "time"]


class Mention(NamedTuple):
    kind: Kind
    """An address is a mail address, link, phone or account; a code is any other identifier."""
    value: str | float
    """Equal for equal things, however written. A date is month * 100 + day."""
    start: int
    end: int
    shape: str = ""
    """Equal for things of one sort, such as order numbers. For a number, its unit; for a date, its year."""


_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_ENDINGS = "com|org|net|edu|gov|io|co|cn|ai|app|dev|info|biz|me|xyz|top|site|cc|uk|de|ru|tw|hk|example|test|invalid"
_PATH = r"[a-z0-9_\-./?=&%#~+:@]{0,2000}[a-z0-9/=_]"
# Every alternative starts at the edge of a run and is bounded, so that matching stays linear.
_MENTION = re.compile(
    r"(?<![a-z0-9])(?:"
    r"(?=[a-z0-9_+-]{1,64}[.@:])(?:"
    rf"(?P<mail>[a-z0-9][a-z0-9_.+-]{{0,63}}@{_LABEL}(?:\.{_LABEL}){{1,8}})"
    rf"|(?P<link>https?://{_PATH}|(?:www\.{_LABEL}(?:\.{_LABEL}){{1,8}}"
    rf"|(?:{_LABEL}\.){{1,8}}(?:{_ENDINGS})(?![a-z0-9]))(?:(?=/){_PATH})?))"
    rf"|(?=\d)(?:(?P<date>{DATE})(?:t(?=\d\d:)(?P<clock>\d\d:\d\d)[\d:.]{{0,10}}(?:z|[+-]\d\d:?\d\d)?)?|(?P<time>{TIME})"
    r"|(?P<digits>\d{3,6}(?:[ -]\d{3,8}){2,6}(?![\d.])|0\d{2,3}-\d{7,8}|\d{8,}(?![\d.a-z])))"
    r"|(?P<code>(?=[a-z_-]{1,40}\d|\d{1,20}(?:[a-z]{1,8}\d|-[a-z\d]{3}|[a-z]{4}))[a-z0-9]+(?:[_-][a-z0-9]+){0,12})"
    rf"|(?P<number>{ARABIC_NUMBER})|(?P<month>{WORDED_DATE}))"
    rf"|(?=[一二两三四五六七八九十])(?:(?P<han_date>{DATE})|(?P<han_time>{TIME}))"
    rf"|(?P<worded>{WORDED_NUMBER})"
)
_UNIT = re.compile(r" ?([㐀-鿿%]|[a-z]{1,8})")
_MONEY = frozenset(("元", "块", "圆", "yuan", "rmb", "usd", "dollars", "eur", "euros", "bucks"))
_SMALL_CHANGE = re.compile(r"块([一二三四五六七八九1-9])(?![\d十百千万个件份斤起])")
_DIGIT_RUN = re.compile(r"\d+")
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?")


def bare_link(link: str) -> str:
    return _SCHEME.sub("", link).rstrip("/")


def find_mentions(text: str) -> list[Mention]:
    mentions: list[Mention] = []
    for match in _MENTION.finditer(text):
        group, found, (start, end) = match.lastgroup, match[0], match.span()
        if mentions and start < mentions[-1].end:
            continue
        if group in ("number", "worded"):
            mentions += _numbers(text, start, end)
        elif group == "code":
            mentions.append(Mention("code", found, start, end, _code_shape(found)))
        elif group in ("mail", "link"):
            mentions.append(Mention("address", bare_link(found), start, end, group))
        elif group == "digits":
            digits = found.replace(" ", "").replace("-", "")
            mentions.append(Mention("address", digits, start, end, "phone" if len(digits) < 13 else "account"))
        elif group in ("time", "han_time"):
            if found != "一点":
                mentions.append(Mention("time", parse_time(found), start, end))
        else:
            if parsed := parse_date(match["date"] or found):
                mentions.append(Mention("date", parsed[1] * 100 + parsed[2], start, end, str(parsed[0] or "")))
            if match["clock"]:
                mentions.append(Mention("time", parse_time(match["clock"]), *match.span("clock")))
    return mentions


def _code_shape(code: str) -> str:
    shape = _DIGIT_RUN.sub("0", code)
    # Random letters and digits share no prefix, only a length.
    return shape.partition("0")[0] + "0" if shape.count("0") < 2 or "-" in code or "_" in code else f"mixed{len(code)}"


def _numbers(text: str, start: int, end: int) -> list[Mention]:
    found, before, after = text[start:end], text[max(0, start - 3) : start], text[end : end + 9]
    if found == "一" and after.startswith(
        ("下", "起", "样", "直", "定", "般", "些", "共", "律", "并", "致", "切", "声")
    ):
        return []
    if found == "一" and after.startswith("半"):
        return [Mention("number", 0.5, start, end + 1, "share")]
    value = parse_number(found)
    if change := _SMALL_CHANGE.match(after):
        return [Mention("number", value + parse_number(change[1]) / 10, start, end + change.end(), "money")]
    unit = match[1] if (match := _UNIT.match(after)) else ""
    if unit in _MONEY or before.endswith(("$", "¥", "€", "£")):
        unit = "money"
    share = fraction_of(value, before, after)
    if share is None:
        return [Mention("number", value, start, end, unit)]
    return [Mention("number", value, start, end, "%"), Mention("number", round(share, 9), start, end, "share")]
