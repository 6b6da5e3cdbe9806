"""Dates and times of day, absolute and relative."""

import re
from contextlib import suppress
from datetime import date, timedelta

from menshen.evidence.numerals import parse_number

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
          r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)")  # fmt: skip
_SMALL = r"(?:\d{1,2}|[一二两三四五六七八九十]{1,3})"
_ORDINAL = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = (
    r"(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?!\d)"
    rf"|(?:\d{{4}} ?年 ?)?{_SMALL} ?月 ?(?:\d\d?(?!\d) ?[日号]?|{_SMALL}[日号])"
    r"|(?:0[1-9]|1[0-2])-[0-3]\d(?![\d-])|(?:0?[1-9]|1[0-2])/[0-3]?\d(?:/20\d\d)?(?![\d/])"
    rf"|{_ORDINAL} (?:of )?{_MONTH}\b(?:,? 20\d\d)?"
)
WORDED_DATE = rf"\b{_MONTH}\.? (?:the )?{_ORDINAL}\b(?:,? 20\d\d)?"
TIME = (
    r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?!\d)(?: ?[ap]m\b)?|[01]?\d ?[ap]m\b"
    rf"|{_SMALL}点(?:半|钟|整|[一三]刻|\d\d|[二三四五]?十[一二三四五六七八九]?|(?![零一二三四五六七八九]))"
)

_PARTS = re.compile(rf"\d+|[一二两三四五六七八九十]+|{_MONTH}")
_WEEKDAYS = {name: day for day, names in enumerate((
    ("一", "1", "mon"), ("二", "2", "tue"), ("三", "3", "wed"), ("四", "4", "thu"), ("五", "5", "fri"),
    ("六", "6", "sat"), ("日", "天", "7", "sun"))) for name in names}  # fmt: skip
_DAYS_AHEAD = {
    "大后天": 3, "后天": 2, "day after tomorrow": 2, "明天": 1, "明早": 1, "明晚": 1, "明日": 1, "明儿": 1,
    "tomorrow": 1, "今天": 0, "今晚": 0, "今日": 0, "今儿": 0, "today": 0, "tonight": 0,
    "昨天": -1, "昨晚": -1, "yesterday": -1, "前天": -2,
}  # fmt: skip
_RELATIVE = re.compile(
    rf"(?P<named>{'|'.join(_DAYS_AHEAD)})"
    r"|(?P<week>下下|下|上|这|本|next |last |this )?个?"
    r"(?:(?:周|星期|礼拜)(?P<han>[一二三四五六日天1-7])|\b(?P<english>mon|tue|wed|thu|fri|sat|sun)(?:s|nes|rs|ur)?day)"
    rf"|(?P<count>{_SMALL}|a|one|two|three) ?个?(?P<unit>天|晚|个?月|年|周|星期|礼拜|(?:night|month|year|day|week)s?)"
    rf"|(?P<day>{_SMALL})(?:[号日]|st\b|nd\b|rd\b|th\b)"
    r"|(?P<end>月底|月末|end of (?:the |this |next )?month)"
)
_DAYS_IN = {"天": 1, "晚": 1, "d": 1, "n": 1, "月": 30.5, "m": 30.5, "年": 365, "y": 365}
_WEEKS_AHEAD = {"下下": (2,), "下": (1,), "上": (-1,), "这": (0,), "本": (0,), "next": (0, 1), "last": (-1, 0)}


def parse_date(text: str) -> tuple[int | None, int, int] | None:
    """The year, if given, month and day of a match of `DATE` or `WORDED_DATE`."""
    parts = _PARTS.findall(text)
    year = next((int(part) for part in parts if len(part) == 4 and part.isdigit()), None)
    rest = sorted((part for part in parts if len(part) != 4 or not part.isdigit()), key=lambda p: p[:3] not in _MONTHS)
    if len(rest) != 2:
        return None
    month, day = (_MONTHS.index(part[:3]) + 1 if part[:3] in _MONTHS else int(parse_number(part)) for part in rest)
    return (year, month, day) if 1 <= month <= 12 and 1 <= day <= 31 else None


def parse_time(text: str) -> int:
    """Minutes past twelve o'clock. Speech rarely says which half of the day it means, so neither does this."""
    hour, *rest = (int(parse_number(part)) for part in _PARTS.findall(text))
    minute = 30 if "半" in text else rest[0] * (15 if "刻" in text else 1) if rest else 0
    return hour % 12 * 60 + minute


def calendar_day(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None


def relative_dates(text: str) -> list[re.Match[str]]:
    """Phrases such as 下周三, next Friday, 三天后 and the 15th."""
    return list(_RELATIVE.finditer(text))


def could_mean(phrase: re.Match[str], day: date, today: date | None, known: list[date]) -> bool:
    """Whether a relative phrase can name `day`. `known` holds dates that a span of days may be counted from."""
    if phrase["named"]:
        return today is None or (day - today).days == _DAYS_AHEAD[phrase["named"]]
    if phrase["day"]:
        return day.day == parse_number(phrase["day"])
    if phrase["end"]:
        return day.day >= 28
    if phrase["count"]:
        count = 1 if phrase["count"] == "a" else parse_number(phrase["count"])
        days = count * _DAYS_IN.get(phrase["unit"].removeprefix("个")[0], 7)
        slack = 0 if days < 28 else 3
        return any(-1 - slack <= abs((day - start).days) - days <= slack for start in known if start != day)
    if day.weekday() != _WEEKDAYS[phrase["han"] or phrase["english"]]:
        return False
    if today is None:
        return True
    weeks = (day - (today - timedelta(today.weekday()))).days // 7
    return weeks in _WEEKS_AHEAD.get((phrase["week"] or "").strip(), (0, 1))
