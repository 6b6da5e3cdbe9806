"""Masking secrets in an audit entry, while keeping what traces to what."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from menshen.schema import Step, Verdict

_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|pin|cvv|otp)|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret)[ _-]?key|密码|密碼|口令|密钥|秘钥|令牌|验证码)"
)
_SECRET_KEY = re.compile(rf"{_NAME}(?:s|[_-]?(?:code|value|confirm(?:ation)?))?$", re.IGNORECASE)
_COUNT_KEY = re.compile(r"tokens$", re.IGNORECASE)
_VALUE = r"""[!#-&(-+\--:<-\[^-z|~]"""  # Printable ASCII but for quotes, separators and closing brackets.
_PLACEHOLDER = r"MASKED-\d+-SECRET"
# Each pattern's last group is the secret.
_SECRETS = re.compile(
    "|".join(
        [
            r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z))",
            r"(?<![\w-])((?:sk|rk|pk|gh[pousr]|github_pat|glpat|xox[a-z]|hf)[-_][\w-]{16,})",
            r"(?<![\w-])((?:AKIA|ASIA|LTAI|AKID|AIza)[\w-]{12,})",
            r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
            r"\b(?:Bearer|Basic) ((?=[a-zA-Z]{0,40}[\d=]|.[a-z]{0,40}[A-Z])[\w.~+/=-]{8,})",
            r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@",
            rf"""(?i:{_NAME})\\?["']? ?[:=：] ?\\?["'](?!Bearer |Basic )([^"'\\\n]{{1,200}})""",
            rf"""(?i:{_NAME})["']? ?[:=：] ?(?!Bearer |Basic |null|None|true|false)({_VALUE}{{3,}})""",
            rf"""(?i:{_NAME})(?: is| to|(?:修改|重置|设置|[改设换])?[是为成])[:：]? ?["'“「]([^"'”」\n]{{1,200}})""",
            # In a sentence, a plain word after "password is" is rarely the password.
            rf"(?i:{_NAME})(?: is| to|(?:修改|重置|设置|[改设换])?[是为成])?[:：]? ?"
            rf"((?<![a-zA-Z])(?!_)(?={_VALUE}{{0,40}}[\d!@#$%]){_VALUE}{{4,}}(?<!\.))",
        ]
    ),
    re.ASCII,
)
_SOUGHT_ELSEWHERE = 200
_SHORTEST_SOUGHT = 4
_LONGEST_SOUGHT = 4096
_FRAGMENT = 6


class Masker:
    """For one entry. A secret gets the same placeholder wherever it stands, so a replay still traces it."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}

    def mask_step(self, step: Step) -> Any:
        # The call goes first, so that its secrets are among those sought everywhere else.
        fields = {"proposed_call": step.proposed_call, **dict(step)}
        masked = self._mask_in_place(fields, False)
        sought = [secret for secret in self._sought() if _SHORTEST_SOUGHT <= len(secret) <= _LONGEST_SOUGHT]
        if not sought:
            return masked
        anywhere = re.compile("|".join([_PLACEHOLDER, *map(re.escape, sorted(sought, key=len, reverse=True))]))
        return _map_text(masked, lambda text: anywhere.sub(lambda hit: self._placeholders.get(hit[0], hit[0]), text))

    def mask_verdict(self, verdict: Verdict) -> dict[str, Any]:
        """Call after `mask_step`. A reason or span may quote only part of a secret, so parts are masked too."""
        fields = verdict.model_dump()
        fields["error"] = fields["error"] and self._mask_text(fields["error"])
        if not self._placeholders:
            return fields
        fragments = {
            secret[start : start + _FRAGMENT].lower()
            for secret in self._sought()
            for start in range(max(min(len(secret), _LONGEST_SOUGHT) - _FRAGMENT, 0) + 1)
        }
        for part in (fields, *fields["evidence"]):
            for key in ("reason", "error", "value", "span"):
                if part.get(key):
                    part[key] = _without_fragments(part[key], fragments)
        for finding in fields["evidence"]:
            finding["start"] = finding["end"] = None  # They point into the unmasked text.
        return fields

    def _sought(self) -> list[str]:
        """The secrets to look for elsewhere too. Bounded, since an output can hold any number of them."""
        return list(self._placeholders)[:_SOUGHT_ELSEWHERE]

    def _mask_in_place(self, value: object, is_secret: bool) -> Any:
        """A JSON copy without the values of secret keys and without text that looks like a secret."""
        if isinstance(value, Mapping | BaseModel):
            return {
                self._mask_text(str(key)): self._mask_in_place(item, is_secret or _names_a_secret(str(key), item))
                for key, item in dict(value).items()
            }
        if isinstance(value, list | tuple):
            return [self._mask_in_place(item, is_secret) for item in value]
        if value is None or isinstance(value, bool) or value == "":
            return value
        if is_secret:
            return self._placeholder(str(value))
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return self._mask_text(str(value))

    def _mask_text(self, text: str) -> str:
        def mask(found: re.Match[str]) -> str:
            start, end = found.span(found.lastindex or 0)
            return text[found.start() : start] + self._placeholder(text[start:end]) + text[end : found.end()]

        return _SECRETS.sub(mask, text)

    def _placeholder(self, secret: str) -> str:
        return self._placeholders.setdefault(secret, f"MASKED-{len(self._placeholders) + 1}-SECRET")


def _names_a_secret(key: str, value: object) -> bool:
    return bool(_SECRET_KEY.search(key)) and not (isinstance(value, int) and _COUNT_KEY.search(key))


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    if type(value) is int and (changed := change(str(value))) != str(value):
        return changed
    return change(value) if isinstance(value, str) else value


def _without_fragments(text: str, fragments: set[str]) -> str:
    characters = list(text)
    for length in {len(fragment) for fragment in fragments}:
        for start in range(len(text) - length + 1):
            if text[start : start + length].lower() in fragments:
                characters[start : start + length] = "*" * length
    return "".join(characters)
