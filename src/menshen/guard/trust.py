"""Whether a value is a recipient or domain that the operator trusts."""

import re
from collections.abc import Iterable

_HOST = r"(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.){1,20}[a-z][a-z0-9-]{1,62}"
_FLAGS = re.ASCII | re.IGNORECASE
_DOMAIN = re.compile(_HOST, _FLAGS)
_ADDRESS = re.compile(rf"[\w.+'-]{{1,64}}@({_HOST})", _FLAGS)
# Narrow on purpose. A user part, a backslash, a list or a second address in the query could lead elsewhere.
_LINK = re.compile(rf"(?:https?://)?({_HOST})(?::\d{{1,5}})?([/?#][\w./?#=&%+~-]*)?", _FLAGS)
_NESTED_LINK = re.compile(r"//|%2f|%5c|%40|%25", _FLAGS)


def is_domain(text: str) -> bool:
    return _DOMAIN.fullmatch(text) is not None


class TrustedValues:
    """Recipients match exactly and domains by whole label. Look-alike letters never match."""

    def __init__(self, recipients: Iterable[str], domains: Iterable[str]) -> None:
        self._recipients = {_comparable(recipient) for recipient in recipients}
        self._domains = {domain.lower() for domain in domains}

    def __call__(self, value: str) -> bool:
        value = _comparable(value)
        if value in self._recipients:
            return True
        labels = _host_of(value).split(".")
        return any(".".join(labels[start:]) in self._domains for start in range(len(labels)))


def _comparable(value: str) -> str:
    """Only e-mail addresses ignore letter case: in an account or wallet id it can matter."""
    value = value.strip()
    return value.lower() if _ADDRESS.fullmatch(value) else value


def _host_of(value: str) -> str:
    if address := _ADDRESS.fullmatch(value):
        return address[1]
    link = _LINK.fullmatch(value)
    return link[1].lower() if link and not _NESTED_LINK.search(link[2] or "") else ""
