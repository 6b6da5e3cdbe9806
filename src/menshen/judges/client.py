"""The one client for OpenAI-compatible chat services."""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from menshen.errors import ServiceError, SettingsError, needs_extra
from menshen.judges.cache import AnswerCache
from menshen.judges.completion import Completion, Message
from menshen.schema.limits import mend_surrogates

DASHSCOPE_URL = "https://dashscope.aliyuncs.com/compatible-mode/v1"
# Most services give 20 candidates a token, DashScope 5, some none.
_TOP_LOGPROBS = (20, 5, 0)


@dataclass
class Usage:
    """Answers from the cache count in `cached` alone."""

    requests: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _LogprobsRefusedError(ServiceError):
    pass


class ChatClient:
    """Thread-safe. Connection errors, timeouts, 429 and 5xx are retried with back-off; the rest fail at once."""

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 60.0,
        retries: int = 3,
        cache_dir: Path | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.base_url = _checked_url(base_url or os.environ.get("OPENAI_BASE_URL", ""))
        self.usage = Usage()
        host = urlsplit(self.base_url).hostname or ""
        dashscope = host.endswith(".aliyuncs.com")
        self._key = api_key or _key_for(self.base_url, host, dashscope)
        self._extra_body = {**({"enable_thinking": False} if dashscope else {}), **(extra_body or {})}
        self._top_logprobs = 5 if dashscope else _TOP_LOGPROBS[0]
        self._cache = AnswerCache(cache_dir)
        self._lock = threading.Lock()
        with needs_extra("judge"):
            import openai
        self._openai = openai.OpenAI(
            base_url=self.base_url, api_key=self._key or "none", timeout=timeout, max_retries=retries
        )

    @classmethod
    def from_spec(cls, spec: str, **options: Any) -> Self:
        """From `[openai:]MODEL[@URL]` or `dashscope:MODEL[@URL]`."""
        model, url = split_endpoint(spec.removeprefix("openai:").removeprefix("dashscope:"))
        return cls(model, url or (DASHSCOPE_URL if spec.startswith("dashscope:") else None), **options)

    def complete(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        json_mode: bool = False,
        logprobs: bool = False,
        check: Callable[[Completion], object] | None = None,
    ) -> Completion:
        """Raises `ServiceError`. An answer on which `check` raises is not cached; vary `seed` for a fresh one."""
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [{name: _encodable(text) for name, text in message.items()} for message in messages],
            "temperature": temperature,
            "max_tokens": max_tokens,
            "seed": seed,
            "response_format": {"type": "json_object"} if json_mode else None,
        }
        body = {name: value for name, value in body.items() if value is not None}
        request = [self.base_url, body, self._extra_body, logprobs]
        completion = self._cache.get(request) or (self._post_with_logprobs(body) if logprobs else self._post(body))
        self._count(completion)
        if check is not None:
            check(completion)
        if not completion.cached:
            self._cache.put(request, completion)
        return completion

    def _post_with_logprobs(self, body: dict[str, Any]) -> Completion:
        while top := self._top_logprobs:
            try:
                return self._post(body | {"logprobs": True, "top_logprobs": top})
            except _LogprobsRefusedError:
                with self._lock:
                    self._top_logprobs = min(self._top_logprobs, _TOP_LOGPROBS[_TOP_LOGPROBS.index(top) + 1])
        return self._post(body)

    def _post(self, body: dict[str, Any]) -> Completion:
        import openai

        try:
            response = self._openai.chat.completions.with_raw_response.create(**body, extra_body=self._extra_body)
        except openai.APIStatusError as error:
            detail = error.response.text
            refused = error.status_code in (400, 422) and "logprobs" in body and "logprob" in detail.lower()
            kind = _LogprobsRefusedError if refused else ServiceError
            raise kind(f"{self.model} answered HTTP {error.status_code}: {self._excerpt(detail)}") from None
        except openai.APITimeoutError:
            raise ServiceError(f"{self.model} at {self.base_url} timed out") from None
        except openai.OpenAIError as error:
            raise ServiceError(f"{self.model} at {self.base_url} could not be reached: {error}") from None
        text = response.http_response.text
        if (completion := read_completion(text)) is None:
            raise ServiceError(f"{self.model} sent no chat completion: {self._excerpt(text)}")
        if completion.finish_reason == "content_filter":
            raise ServiceError(f"{self.model}'s answer was stopped by the service's moderation")
        return completion

    def _excerpt(self, text: str) -> str:
        # Services echo a wrong key in their error.
        return repr((text.replace(self._key, "***") if self._key else text)[:300])

    def _count(self, completion: Completion) -> None:
        with self._lock:
            if completion.cached:
                self.usage.cached += 1
            else:
                self.usage.requests += 1
                self.usage.prompt_tokens += completion.prompt_tokens
                self.usage.completion_tokens += completion.completion_tokens


def split_endpoint(target: str) -> tuple[str, str | None]:
    """`MODEL@URL` as its two parts. A model's own name may hold an @."""
    model, at, rest = target.partition("@http")
    if not model:
        raise SettingsError("no model is named; write MODEL@URL, such as qwen3-4b@http://localhost:8000/v1")
    return model, f"http{rest}" if at else None


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise SettingsError(
            "the model needs an endpoint: write MODEL@URL, such as qwen3-4b@http://localhost:8000/v1, "
            "or set OPENAI_BASE_URL"
        )
    if parts.username or parts.password:
        raise SettingsError("an endpoint's URL shows in reports; put its key in MENSHEN_LLM_API_KEY instead")
    return url.rstrip("/")


def _key_for(url: str, host: str, dashscope: bool) -> str | None:
    """A provider's key goes to that provider alone."""
    if dashscope:
        if not (key := os.environ.get("DASHSCOPE_API_KEY")):
            raise SettingsError("set DASHSCOPE_API_KEY to the service's API key")
        return key
    is_openai = host == "api.openai.com" or url == os.environ.get("OPENAI_BASE_URL", "").rstrip("/")
    return (os.environ.get("OPENAI_API_KEY") if is_openai else None) or os.environ.get("MENSHEN_LLM_API_KEY")


def _encodable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()


def read_completion(reply: str) -> Completion | None:
    """None when the reply is no chat completion."""
    try:
        body = mend_surrogates(json.loads(reply))
        choice, usage = body["choices"][0], body.get("usage") or {}
        return Completion(
            text=choice["message"].get("content") or "",
            tokens=(choice.get("logprobs") or {}).get("content") or [],
            finish_reason=choice.get("finish_reason"),
            prompt_tokens=usage.get("prompt_tokens") or 0,
            completion_tokens=usage.get("completion_tokens") or 0,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
