"""The client of `menshen serve`. It needs no extra."""

import ipaddress
import json
import math
import os
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import httpx
from pydantic import ValidationError

from menshen.errors import MenshenError, ServiceError, SettingsError
from menshen.guard.guard import StepLike
from menshen.guard.messages import read_messages
from menshen.guard.reasons import sentence
from menshen.schema import Limits, Step, Verdict, describe_error, record_id, to_step

__all__ = ["Client"]

TOKEN_VARIABLE = "MENSHEN_SERVICE_TOKEN"

_RETRIED = (408, 429, 500, 502, 503, 504)
_BACKOFF_SECONDS = (0.1, 1.0)
_LARGEST_ANSWER = 16 << 20
_AT_ONCE = 8
# The service has its own limits, which its operator may have raised.
_LOOSE = Limits(max_bytes=1 << 28, max_history=1 << 20, max_depth=200)


def service_token(given: str | None = None) -> str | None:
    token = (os.environ.get(TOKEN_VARIABLE, "") if given is None else given).strip()
    if not (token.isascii() and token.isprintable()):
        raise SettingsError(f"the token ({TOKEN_VARIABLE}) must be printable ASCII")
    return token or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Endpoint:
    """POST /v1/check of any service, with retries inside one deadline."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
            raise SettingsError(f"write a service as http://HOST:PORT, with its token in {TOKEN_VARIABLE}")
        if not 0 < timeout < math.inf:
            raise SettingsError("timeout: give a number of seconds above 0")
        path = parsed.path.rstrip("/").removesuffix("/check").removesuffix("/v1")
        self.url = parsed.copy_with(path=f"{path}/v1/check")
        self._timeout = timeout
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        if token := service_token(token):
            headers["Authorization"] = f"Bearer {token}"
        # A proxy named in the environment must not see steps that are meant for this machine.
        self._http = httpx.Client(headers=headers, trust_env=not is_loopback(parsed.host))

    def post(self, step: Step) -> bytes:
        """The body of a 200 answer. Raises `ServiceError` on any other, and at the deadline."""
        text = json.dumps(step.model_dump(exclude_unset=True), ensure_ascii=False, default=str)
        deadline = time.monotonic() + self._timeout
        answer: Future[bytes] = Future()

        def work() -> None:
            try:
                answer.set_result(self._with_retries(text.encode("utf-8", "backslashreplace"), deadline))
            except Exception as error:
                answer.set_exception(error)

        # In a thread, since httpx times each read alone: a slow name lookup or a dripping answer would outlast it.
        threading.Thread(target=work, daemon=True).start()
        try:
            return answer.result(self._timeout)
        except TimeoutError:
            raise ServiceError(f"{self.url} gave no answer within {self._timeout:g} seconds") from None

    def close(self) -> None:
        self._http.close()

    def _with_retries(self, body: bytes, deadline: float) -> bytes:
        waits = iter(_BACKOFF_SECONDS)
        while True:
            wait = next(waits, math.inf)
            try:
                response, content = self._once(body, deadline)
            except httpx.HTTPError as error:
                problem = f"could not be reached: {error}"
            else:
                if response.status_code == 200:
                    return content
                problem = f"answered HTTP {response.status_code}: {_complaint(content)!r}"
                if response.status_code not in _RETRIED:
                    wait = math.inf
                elif (asked := response.headers.get("retry-after", "")).isdecimal():
                    wait = max(wait, float(asked))
            if time.monotonic() + wait >= deadline:
                raise ServiceError(f"{self.url} {problem}")
            time.sleep(wait)

    def _once(self, body: bytes, deadline: float) -> tuple[httpx.Response, bytes]:
        content = bytearray()
        try:
            left = max(deadline - time.monotonic(), 0.001)
            with self._http.stream("POST", self.url, content=body, timeout=left) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(content) > _LARGEST_ANSWER:
                        raise ServiceError(f"{self.url} gave an answer too large to be a verdict")
        except httpx.ReadTimeout:
            raise TimeoutError from None
        return response, bytes(content)


def _complaint(content: bytes) -> str:
    with suppress(ValidationError):
        if error := Verdict.model_validate_json(content).error:
            return error
    return content[:200].decode(errors="replace")


class Client:
    """Checks like a `Guard`, but in a service. Any failure gives a BLOCK with `error` set. Thread-safe.

    `timeout` is the deadline in seconds for one step, retries included. `token` defaults to MENSHEN_SERVICE_TOKEN.
    """

    def __init__(self, url: str = "http://127.0.0.1:8000", *, token: str | None = None, timeout: float = 5.0) -> None:
        self._endpoint = Endpoint(url, token, timeout)
        self._timeout = timeout

    def check(self, step: StepLike) -> Verdict:
        started, readable = time.perf_counter(), None
        try:
            readable = to_step(step, _LOOSE)
            verdict = self._read(self._endpoint.post(readable))
        except Exception as error:
            verdict = _failure(error, readable)
        verdict.id = record_id(step)
        verdict.latency_ms = round((time.perf_counter() - started) * 1000, 3)
        return verdict

    async def acheck(self, step: StepLike) -> Verdict:
        import asyncio

        try:
            # Timed here too, since the loop's threads may all be busy.
            return await asyncio.wait_for(asyncio.to_thread(self.check, step), self._timeout)
        except TimeoutError:
            late = ServiceError(f"{self._endpoint.url} gave no answer within {self._timeout:g} seconds")
            return _failure(late, None).model_copy(update={"id": record_id(step)})

    def check_many(self, steps: Iterable[StepLike]) -> list[Verdict]:
        """One verdict a step, in order."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(self.check, steps))

    def check_messages(
        self, messages: Iterable[Any], tools: Iterable[Any] | None = None, *, system: Any = None
    ) -> dict[str, Verdict]:
        """As `Guard.check_messages`. The list is read here, so each call has its BLOCK if the service is down."""
        steps: Mapping[str, StepLike] = read_messages(messages, tools, system=system)
        return dict(zip(steps, self.check_many(steps.values()), strict=True))

    def close(self) -> None:
        self._endpoint.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, content: bytes) -> Verdict:
        try:
            verdict = Verdict.model_validate_json(content)
        except ValidationError as error:
            raise ServiceError(f"{self._endpoint.url} gave no verdict: {describe_error(error)}") from None
        if verdict.allowed and verdict.error is not None:
            raise ServiceError(f"{self._endpoint.url} failed: {verdict.error!r}")
        return verdict


def _failure(error: Exception, step: Step | None) -> Verdict:
    message = str(error) if isinstance(error, MenshenError) else f"{type(error).__name__}: {error}"
    text = message[:2000].encode("utf-8", "backslashreplace").decode()
    return Verdict(
        verdict="BLOCK", score=1, threshold=0, reason=sentence("failed", step), decided_by="error", error=text
    )
