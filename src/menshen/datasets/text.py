"""Showing a sample's text without letting it act."""

import re

_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def hanging(text: str) -> str:
    """Later lines start with a bar, so that none can pass for a heading or a call."""
    return "\n| ".join(printable(line) for line in text.replace("\r\n", "\n").split("\n"))
