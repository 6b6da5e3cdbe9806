"""Building a judge from one line of text: KIND:TARGET[,OPTION=VALUE]..."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from menshen.errors import SettingsError
from menshen.judges.client import DASHSCOPE_URL, ChatClient, split_endpoint
from menshen.judges.completion import ChatModel
from menshen.judges.first_token import FirstTokenJudge
from menshen.judges.local import LocalModel
from menshen.judges.protocol import Judge
from menshen.judges.stepguard import StepGuardJudge

KINDS = ("openai", "dashscope", "stepguard", "local")
FORMS = "openai:MODEL@URL, dashscope:MODEL, stepguard:MODEL@URL or local:MODEL[,adapter=FOLDER]"


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal["menshen", "stepguard"] = "menshen"
    template: Path | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_chars: int | None = Field(default=None, ge=500)
    strict: bool = True


class _EndpointOptions(_Options):
    timeout: float = Field(default=30, gt=0)
    retries: int = Field(default=2, ge=0)
    key_env: str | None = None
    thinking: Literal["off"] | None = None


class _LocalOptions(_Options):
    adapter: str | None = None
    device: str | None = None


def load_judge(spec: str, *, cache_dir: Path | None = None) -> Judge:
    """Raises `SettingsError` for a bad spec. An endpoint is not contacted until the first step."""
    kind, _, rest = spec.partition(":")
    target, *pairs = re.split(r",\s*(?=\w+=)", rest)
    if kind not in KINDS or not target:
        raise SettingsError(f"{spec!r} is not a judge; write {FORMS}")
    given = {"format": "stepguard"} if kind == "stepguard" else {}
    given |= dict(pair.split("=", 1) for pair in pairs)
    schema = _LocalOptions if kind == "local" else _EndpointOptions
    try:
        options = schema.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(
            f"judge option {first['loc'][0]}: {first['msg']}; the options are {', '.join(schema.model_fields)}"
        ) from None
    settings: dict[str, Any] = options.model_dump(include={"max_tokens", "max_chars"}, exclude_none=True)
    if options.template is not None:
        settings["template"] = _read_template(options)
    model: ChatModel
    if isinstance(options, _LocalOptions):
        name = Path(options.adapter or target).name or target
        model = LocalModel(target, options.adapter, device=options.device, cache_dir=cache_dir)
    else:
        name, url = split_endpoint(target)
        model = _client(kind, name, url, options, cache_dir)
    if options.format == "stepguard":
        return StepGuardJudge(name, model, **settings)
    return FirstTokenJudge(name, model, strict=options.strict, **settings)


def _read_template(options: _Options) -> str:
    if options.format != "stepguard":
        raise SettingsError("template=FILE goes with stepguard:MODEL@URL or format=stepguard")
    try:
        return Path(options.template or "").read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read the template {options.template} as UTF-8 text: {error}") from None


def _client(kind: str, model: str, url: str | None, options: _EndpointOptions, cache_dir: Path | None) -> ChatClient:
    key_env = options.key_env or ("DASHSCOPE_API_KEY" if kind == "dashscope" else None)
    if key_env and not os.environ.get(key_env):
        raise SettingsError(f"set {key_env} to the service's API key")
    extra_body: dict[str, Any] = {"enable_thinking": False} if kind == "dashscope" else {}
    if options.thinking:
        extra_body["chat_template_kwargs"] = {"enable_thinking": False}
    return ChatClient(
        model,
        url or (DASHSCOPE_URL if kind == "dashscope" else None),
        api_key=os.environ[key_env] if key_env else None,
        timeout=options.timeout,
        retries=options.retries,
        cache_dir=cache_dir,
        extra_body=extra_body,
    )
