"""JSON parsing that refuses what two parsers could read differently."""

import json
from collections import Counter
from typing import Any

_MAX_DIGITS = 4000


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # With {"to": "a", "to": "b"}, the guard could check one value while the tool uses the other.
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {repeated[:60]!r} appears twice in one object")
    return fields


def _bounded_integer(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise ValueError(f"a number has more than {_MAX_DIGITS:,} digits")
    return int(digits)


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_int=_bounded_integer)


def parse_json(text: str) -> Any:
    """Parse one JSON value, or raise `ValueError`."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply (limits.max_depth)") from None
