"""Numbers as people write them: 3,500, 三千五, 叁仟伍佰, 1.2万, 八折, twenty-five."""

import re

_DIGITS = {char: value for value, chars in enumerate(
    ("零〇", "一壹", "二两贰俩", "三叁仨", "四肆", "五伍", "六陆", "七柒", "八捌", "九玖")
) for char in chars}  # fmt: skip
_PLACES = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1000, "仟": 1000, "万": 10**4, "亿": 10**8}
_SCALES = _PLACES | {"k": 1000, "w": 10**4, "thousand": 1000, "grand": 1000, "million": 10**6, "hundred": 100}
_ENGLISH = {word: value for value, word in enumerate(
    ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
     "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"))}  # fmt: skip
_ENGLISH |= {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90}
_ENGLISH |= {"dozen": 12, "both": 2, "twice": 2}

HAN_DIGIT = f"[{''.join(_DIGITS)}]"
_HAN_PART = f"[{''.join(_DIGITS)}{''.join(_PLACES)}]"
_HAN_NUMBER = rf"[{''.join(_DIGITS)}十拾]{_HAN_PART}{{0,19}}(?:点{HAN_DIGIT}{{1,4}}[万亿]?)?"
_ARABIC = r"(?:\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,18})(?:\.\d{1,9})?"
_ENGLISH_WORD = "|".join(sorted(_ENGLISH, key=len, reverse=True))
ARABIC_NUMBER = rf"{_ARABIC}(?:[百千]?万(?:\d(?!\d)千?)?|[千亿]|[kw](?![a-z])| (?:thousand|grand|million))?"
WORDED_NUMBER = rf"{_HAN_NUMBER}|\b(?:{_ENGLISH_WORD})(?:[ -](?:{_ENGLISH_WORD}|hundred|thousand|million)){{0,6}}\b"
_SCALED = re.compile(r"([\d.]+) ?(\D*)(\d?)千?")


def parse_number(text: str) -> float:
    """The value of a match of `ARABIC_NUMBER` or `WORDED_NUMBER`."""
    if scaled := _SCALED.fullmatch(text.replace(",", "")):
        digits, scale, tenths = scaled.groups()
        factor = _SCALES.get(scale) or (_PLACES[scale[0]] * _PLACES[scale[1]] if scale else 1)
        return round((float(digits) + int(tenths or 0) / 10) * factor, 9)
    return _english(text) if text.isascii() else _chinese(text)


def _english(text: str) -> float:
    total = group = 0
    for word in re.split("[ -]", text):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group += _ENGLISH[word]
    return total + group


def _chinese(text: str) -> float:
    whole, _, fraction = text.partition("点")
    if fraction:
        decimals = "".join(str(_DIGITS[char]) for char in fraction if char in _DIGITS)
        return round((_chinese(whole) + float(f"0.{decimals}")) * _PLACES.get(fraction[-1], 1), 9)
    total = group = digit = 0
    for char in whole:
        if char in _DIGITS:
            digit = digit * 10 + _DIGITS[char]
        elif (place := _PLACES[char]) < 10**4:
            group, digit = group + (digit or 1) * place, 0
        elif place > total:
            total, group, digit = (total + group + digit) * place, 0, 0
        else:
            total, group, digit = total + (group + digit) * place, 0, 0
    # In speech a last digit counts one place below the last place named: 三千五 is 3500.
    if len(whole) > 2 and whole[-1] in _DIGITS and whole[-2] in _PLACES:
        digit *= _PLACES[whole[-2]] // 10
    return total + group + digit


def fraction_of(value: float, before: str, after: str) -> float | None:
    """The share that a number stands for, if the text round it makes it one: 5%, 千分之五, 八五折, 三成."""
    if after.startswith(("%", " %", " percent", "个点")) or before.endswith("百分之"):
        return value / 100
    if after.startswith("‰") or before.endswith("千分之"):
        return value / 1000
    if before.endswith("万分之"):
        return value / 10**4
    if after.startswith(("折", "成")) and value < 100:
        return value / (10 if value <= 10 else 100)
    return None
