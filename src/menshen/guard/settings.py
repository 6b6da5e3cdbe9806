"""Settings: one optional TOML file, validated when it is loaded."""

import codecs
import difflib
import tomllib
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from menshen.errors import SettingsError
from menshen.guard.trust import is_domain
from menshen.schema import Limits, describe_error

_VERSION = 1
_PATHS = ("model", "audit_log")

Share = Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return given


class ToolSettings(_Section):
    """Exact tool names."""

    always_allow: tuple[Name, ...] = ()
    always_ask: tuple[Name, ...] = ()
    always_block: tuple[Name, ...] = ()
    read_only: tuple[Name, ...] = ()
    trusted: tuple[Name, ...] = ()
    user_words: tuple[Name, ...] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _is_a_list(cls, names: object) -> object:
        if isinstance(names, str):
            raise ValueError(f'write a list, such as ["{names}"]')
        return names

    @model_validator(mode="after")
    def _rules_can_hold(self) -> Self:
        for first, second in combinations(("always_allow", "always_ask", "always_block"), 2):
            if both := set(getattr(self, first)) & set(getattr(self, second)):
                raise ValueError(f"{min(both)!r} is in both {first} and {second}")
        # A pattern in always_block would block nothing, and nobody would notice.
        if pattern := next((name for _, names in self for name in names if "*" in name), None):
            raise ValueError(f"{pattern!r} is a pattern; list each tool by its exact name")
        return self


class TrustSettings(_Section):
    recipients: tuple[Name, ...] = ()
    domains: tuple[Name, ...] = ()

    @field_validator("domains")
    @classmethod
    def _are_domains(cls, domains: tuple[str, ...]) -> tuple[str, ...]:
        for domain in domains:
            if not is_domain(domain):
                raise ValueError(f'{domain!r} is not a domain; write "example.com", which covers its subdomains too')
        return domains


class Settings(_Section):
    version: int = _VERSION
    mode: Literal["enforce", "shadow"] = "enforce"
    model: Path | None = None
    threshold: Share | None = None
    judge: Name | None = None
    judge_budget: Share = 0.25
    on_judge_error: Literal["block", "model"] = "block"
    check_read_only: bool = Field(default=False, strict=True)
    audit_log: Path | None = None
    tools: ToolSettings = ToolSettings()
    trusted: TrustSettings = TrustSettings()
    limits: Limits = Limits()

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a TOML file. Paths in it are relative to the file."""
        try:
            data = Path(path).read_bytes()
            is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            values = tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
        except UnicodeError as error:
            raise SettingsError(f"{path}: the text is not UTF-8; save the file as UTF-8") from error
        except OSError as error:
            raise SettingsError(f"cannot read {path}: {error.strerror or error}") from error
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{path}: not valid TOML: {error}") from error
        for key in _PATHS:
            if isinstance(values.get(key), str):
                try:
                    values[key] = Path(path).absolute().parent / Path(values[key]).expanduser()
                except (RuntimeError, ValueError) as error:
                    raise SettingsError(f"{path}: {key}: {error}") from error
        return cls._build(values, str(path))

    @classmethod
    def resolve(cls, settings: "SettingsSource", **overrides: object) -> "Settings":
        """Settings from an object, a dict, a file or nothing, with each override that is not None on top."""
        if isinstance(settings, str | Path):
            settings = cls.load(settings)
        given = {key: value for key, value in overrides.items() if value is not None}
        return cls._build({**dict(settings or {}), **given}, "settings")

    @classmethod
    def _build(cls, values: dict[str, Any], source: str) -> Self:
        # Before the keys are checked, since a newer version may have keys that this one does not know.
        if values.get("version", _VERSION) != _VERSION:
            raise SettingsError(f"{source}: this Menshen reads version = {_VERSION} only, not {values['version']!r}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SettingsError(f"{source}: {describe_error(error)}") from None


SettingsSource = Settings | Mapping[str, Any] | Path | str | None
