"""Blank out HTML tags, keeping every offset and all text that an agent could read."""

import re

_BLOCKS = "p|div|br|li|ul|ol|tr|table|h[1-6]|section|article|form|body|html|head|title|header|footer|pre|script|style"
_INLINE = "a|b|i|u|em|strong|span|font|small|label|input|button|img|meta|link|code|tbody|thead|select|option|textarea"
_TAG = re.compile(rf"</?(?:({_BLOCKS})|(td|th)|{_INLINE})(?![\w@.-])([^<>]{{0,4000}})>|<!--|-->")
_VALUE = re.compile(r"""([\w-]{1,40}+)=(?:"([^"]*+)"|'([^']*+)'|[”’]\0([^”’]*+))""")


def _blank(tag: re.Match[str]) -> str:
    attributes = tag[3] or ""
    edge = "|" if tag[2] and tag[0][1] == "/" else "\n" if tag[1] or tag[3] is None else " "
    # Quotes would end a JSON string round the page, so only the attributes' text stays.
    kept = _VALUE.sub(lambda pair: " " * len(pair[0]) if _is_styling(pair) else pair[0], attributes)
    kept = kept.replace('"', " ").replace("'", " ")
    return (edge + kept.rjust(len(tag[0]) - 2, "\0") + "\0") if attributes else edge.ljust(len(tag[0]), "\0")


def _is_styling(pair: re.Match[str]) -> bool:
    value = pair[pair.lastindex or 0]
    return pair[1] == "style" and value.isascii() and value.count(" ") <= 4 * value.count(":")


def blank_tags(folded: str) -> str:
    return _TAG.sub(_blank, folded) if "<" in folded else folded
