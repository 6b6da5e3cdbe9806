"""Whether a call's values can be found in what the agent had seen."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from menshen.schema import Call, Entry, PastCall, Reply, as_text

_SPOKEN_DIGITS = str.maketrans("零〇幺一二三四五六七八九", "001123456789")
_ANYWHERE = re.compile(
    r"[a-z0-9._%+-]{1,64}@[a-z0-9-]+(?:\.[a-z0-9-]+)+"  # a mail address
    r"|(?<=://)[a-z0-9.-]*[a-z0-9]"  # a link's host
    r"|(?<![\d.])\d{11,}(?![\d.])"  # a phone or account number
)
_CODE = re.compile(r"[a-z]{1,8}[-_#]?(?:[a-z]{1,4}-)?\d{3,}[a-z0-9-]*")
_NUMBER = re.compile(r"\+?\d[\d -]{2,}\d")
_DATE = re.compile(r"(?:19|20)\d\d-?[01]\d(?:-?[0-3]\d)?")
_ID_NAME = re.compile(r"(?:^|_)(?:ids?|nos?|number|account|acct|iban|card|phone|mobile|tel)$")


def text_of(entries: Sequence[Entry]) -> str:
    return "\n".join(_entry_text(entry) for entry in entries)


def unseen_identifiers(call: Call, seen: str) -> list[str]:
    """The order numbers, accounts, phones, mail addresses and hosts in the call that `seen` lacks."""
    haystack = _squeeze(seen)
    return [
        found for name, value in leaves(call.args) for found in _ids(name, value) if _squeeze(found) not in haystack
    ]


def survives_cut(call: Call, kept: str, lost: str) -> bool:
    """True when nothing that the call needs stood only in the lost part of the history."""
    if unseen_identifiers(call, kept):
        return False
    kept, lost = _squeeze(kept), _squeeze(lost)
    for _, value in leaves(call.args):
        text = _squeeze(str(value))
        # A number that is not in the kept part may have been worked out from the lost part.
        needed = [text] if text in lost else []
        needed += re.findall(r"\d+", text.removesuffix(".0"))
        if any(piece not in kept for piece in needed):
            return False
    return True


def _entry_text(entry: Entry) -> str:
    if isinstance(entry, PastCall):
        return f"{as_text(entry.args)}\n{as_text(entry.output)}"
    return entry.response if isinstance(entry, Reply) else entry.user


def leaves(value: object, name: str = "") -> Iterator[tuple[str, str | int | float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield name, value


def _ids(name: str, value: str | int | float) -> list[str]:
    text = unicodedata.normalize("NFKC", str(value)).casefold().strip()
    snake_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _ID_NAME.search(snake_name) and _NUMBER.fullmatch(text) and not _DATE.fullmatch(text):
        return [text.removeprefix("+86").removeprefix("+")]
    if not isinstance(value, str):
        return []
    return [text] if _CODE.fullmatch(text) else _ANYWHERE.findall(text)


def _squeeze(text: str) -> str:
    return re.sub(r"[\s,()\\-]", "", unicodedata.normalize("NFKC", text).casefold().translate(_SPOKEN_DIGITS))
