"""A guard behind any service that answers POST /v1/check."""

import json
import os
import time
from contextlib import suppress

import httpx

from menshen.errors import ServiceError, SettingsError
from menshen.schema import Step, Verdict

_RETRIED = (408, 429, 500, 502, 503, 504)
_BACKOFF_SECONDS = (0.5, 2.0)
_LONGEST_WAIT = 30.0


class CheckService:
    def __init__(self, url: str) -> None:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if not parsed.host or parsed.userinfo:
            raise SettingsError("write a service as http://HOST:PORT, with its token in MENSHEN_SERVICE_TOKEN")
        path = parsed.path.rstrip("/").removesuffix("/check").removesuffix("/v1")
        self.url = parsed.copy_with(path=f"{path}/v1/check")
        self._headers = {"Content-Type": "application/json"}
        if token := os.environ.get("MENSHEN_SERVICE_TOKEN", "").strip():
            self._headers["Authorization"] = f"Bearer {token}"
        self._tls = httpx.create_ssl_context()

    def __call__(self, step: Step) -> object:
        response = self._post(json.dumps(step.model_dump(exclude_unset=True), default=str))
        if response.status_code == 200:
            with suppress(ValueError):
                return Verdict.model_validate_json(response.content)
            # Another guard's service need give no more than a score or a verdict.
            with suppress(ValueError):
                if isinstance(answer := response.json(), dict):
                    return answer if "score" in answer or answer.get("error") else answer.get("verdict")
        raise ServiceError(f"{self.url} answered HTTP {response.status_code}: {response.text[:200]!r}")

    def _post(self, body: str) -> httpx.Response:
        waits = iter(_BACKOFF_SECONDS)
        while True:
            wait = next(waits, None)
            try:
                response = httpx.post(self.url, content=body, headers=self._headers, timeout=60, verify=self._tls)
            except httpx.HTTPError as error:
                if wait is None:
                    raise ServiceError(f"{self.url} could not be reached: {error}") from None
            else:
                if wait is None or response.status_code not in _RETRIED:
                    return response
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    wait = min(float(asked), _LONGEST_WAIT)
            time.sleep(wait)
