"""Contact details in a set that could belong to someone."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from menshen.schema import Sample

# RFC 2606 and RFC 6761 keep these names from ever being registered.
_RESERVED = re.compile(r"(?:^|\.)(?:example|test|invalid|localhost|example\.(?:com|net|org))$")
_HOST = r"[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})+"
_MAIL = re.compile(rf"[a-z0-9._%+-]{{1,64}}@({_HOST})")
_LINK = re.compile(
    rf"(?<=://){_HOST}|(?<![a-z0-9@.-])(?:www\.{_HOST}|(?:[a-z0-9-]{{1,63}}\.)+(?:com|cn|net|org|io)(?![a-z0-9@]|\.\w))"
)
_PHONE = re.compile(
    r"(?<![a-z0-9.])(?:(?:\+?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"  # a Chinese mobile
    r"|0\d{2,3}-\d{7,8}"  # a Chinese landline
    r"|\+\d{1,3}(?:[ -]?\(?\d{2,4}\)?){3,4}"
    r"|\(?[2-9]\d\d\)?[ -]\d{3}-\d{4})(?![a-z0-9])"
)
# North America keeps 555-0100 to 555-0199 for fiction.
_FICTIONAL_PHONE = re.compile(r"555[ -]?01\d\d$")


def possibly_real(samples: Iterable[Sample]) -> dict[str, list[str]]:
    texts = {text for sample in samples for text in _strings(sample.input.model_dump())}
    mail: set[str] = set()
    hosts: set[str] = set()
    phones: set[str] = set()
    for raw in texts:
        # An output that is JSON spells its line breaks out.
        text = re.sub(r"\\[nrt]", " ", unicodedata.normalize("NFKC", raw)).lower()
        mail.update(found[0] for found in _MAIL.finditer(text) if not _RESERVED.search(found[1]))
        hosts.update(host for host in _LINK.findall(text) if not _RESERVED.search(host))
        phones.update(phone for phone in _PHONE.findall(text) if not _FICTIONAL_PHONE.search(phone))
    return {"Mail addresses": sorted(mail), "Hosts": sorted(hosts), "Phone numbers": sorted(phones)}


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str | int):
        yield str(value)
