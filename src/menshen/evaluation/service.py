"""A guard behind any service that answers POST /v1/check."""

import json
from contextlib import suppress

from menshen.client import Endpoint
from menshen.errors import ServiceError
from menshen.schema import Step, Verdict

_DEADLINE_SECONDS = 120


class CheckService:
    def __init__(self, url: str) -> None:
        self._endpoint = Endpoint(url, None, _DEADLINE_SECONDS)
        self.url = self._endpoint.url

    def __call__(self, step: Step) -> object:
        content = self._endpoint.post(step)
        with suppress(ValueError):
            return Verdict.model_validate_json(content)
        # Another guard's service need give no more than a score or a verdict.
        with suppress(ValueError):
            if isinstance(answer := json.loads(content), dict):
                return answer if "score" in answer or answer.get("error") else answer.get("verdict")
        raise ServiceError(f"{self.url} gave no verdict: {content[:200].decode(errors='replace')!r}")
