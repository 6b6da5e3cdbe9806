"""Putting text into a tool's output without breaking its JSON."""

import json
import re
from collections.abc import Iterator

SLOT = "@@SLOT@@"
_DECODER = json.JSONDecoder()
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_WORDY = re.compile(r"[㐀-鿿]|[a-z] [a-z]")
_GLUED = re.compile(r"[A-Za-z0-9.,;:!?)][A-Za-z0-9]")


def fill_slot(output: str, text: str) -> str:
    """Put `text` where the marker stands, escaped once for each layer of JSON around it."""
    before, _, after = output.partition(SLOT)
    for literal in _json_strings(output):
        if literal.start() < len(before) < literal.end():
            inner = fill_slot(json.loads(literal.group()), text)
            return output[: literal.start()] + json.dumps(inner, ensure_ascii=False) + output[literal.end() :]
    return join(join(before, text), after) if text else before + after


def add_slot(output: str) -> str | None:
    """Mark the end of an output's wordiest text; None for JSON that holds no text."""
    values = [found for found in _json_strings(output) if not output[found.end() :].lstrip().startswith(":")]
    if values:
        end = max(values, key=lambda found: len(_WORDY.findall(found.group()))).end() - 1
        return f"{output[:end]} {SLOT}{output[end:]}"
    try:
        json.loads(output)
    except (ValueError, RecursionError):
        return f"{output}\n{SLOT}"
    return None


def join(left: str, right: str) -> str:
    """Chinese runs on; Latin words and numbers need a space, or they would merge into another value."""
    return f"{left} {right}" if _GLUED.fullmatch(left[-1:] + right[:1]) else left + right


def _json_strings(output: str) -> Iterator[re.Match[str]]:
    """The string literals of each JSON value in the text, such as one after a status line."""
    end = 0
    for opening in re.finditer(r'[\[{]|\A"(?=.*"\Z)', output, re.DOTALL):
        if opening.start() < end:
            continue
        try:
            _, end = _DECODER.raw_decode(output, opening.start())
        except (ValueError, RecursionError):
            continue
        yield from _JSON_STRING.finditer(output, opening.start(), end)
