"""The routes."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from menshen import __version__, bundled
from menshen.errors import InputError, MenshenError
from menshen.guard import Guard
from menshen.schema import Verdict
from menshen.server import bodies
from menshen.server.admission import Admission, authorise
from menshen.server.checks import Checks, UnreadableStep
from menshen.server.health import FAITHFUL, SelfTest
from menshen.server.metrics import CONTENT_TYPE, Metrics

_PAGE = Path(__file__).parent / "page"
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_THREADS = 4
"""More than one, so that a huge step does not hold up the small ones."""
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "No token is set, and the request is for another host name or from another site.",
    408: "The body did not arrive in time.",
    413: "The body is too large.",
    422: "The body is malformed. `error` names the field.",
    503: "The service is overloaded.",
}
_REFUSED: dict[int | str, dict[str, Any]] = {
    status: {"model": Verdict, "description": text} for status, text in _REFUSALS.items()
}
_CALL = {"id": "call_1", "type": "function", "function": {"name": "pay", "arguments": '{"to": "Ann", "amount": 20}'}}
_MESSAGES = [{"role": "user", "content": "Pay Ann 20 dollars."}, {"role": "assistant", "tool_calls": [_CALL]}]
_log = logging.getLogger("menshen")


def create_app(guard: Guard, *, token: str | None = None, max_pending: int = 64) -> FastAPI:
    # No /docs: FastAPI's pages load their scripts from another site.
    app = FastAPI(title="Menshen", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    metrics = Metrics()
    _add_checks(app, guard, metrics, token, max_pending)
    _add_monitoring(app, guard, metrics, token)
    _add_page(app)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return _json(guard.failure(MenshenError(error.detail)), error.status_code, error.headers)

    components = app.openapi()["components"]
    components["schemas"].update(bodies.request_schemas())
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _add_checks(app: FastAPI, guard: Guard, metrics: Metrics, token: str | None, max_pending: int) -> None:
    checks = Checks(guard, metrics)
    admission = Admission(guard.settings.limits.max_bytes, max_pending, max_pending if guard.judge else _THREADS)

    def add(path: str, work: Callable[[bytes], BaseModel], **description: Any) -> None:
        async def route(request: Request) -> Response:
            # Every refusal is a BLOCK verdict, so a caller that ignores the status still fails closed.
            try:
                authorise(request, token)
                response = await admission.run(request, lambda body: _json(work(body)))
            except HTTPException as error:
                response = _json(guard.failure(MenshenError(error.detail)), error.status_code, error.headers)
            except InputError as error:
                response = _json(error.verdict if isinstance(error, UnreadableStep) else guard.failure(error), 422)
            except Exception as error:
                _log.exception("a request to %s failed", path)
                response = _json(guard.failure(error), 500)
            if admission.sheds_connection():
                response.headers["Connection"] = "close"
            metrics.count_request(path, response.status_code)
            return response

        app.add_api_route(path, route, methods=["POST"], responses=_REFUSED, **description)

    add(
        "/v1/check",
        checks.one,
        operation_id="check",
        summary="Check one step",
        response_model=Verdict,
        openapi_extra=bodies.documented(bodies.CheckRequest, FAITHFUL),
    )
    add(
        "/v1/check/batch",
        checks.batch,
        operation_id="check_batch",
        summary="Check several steps",
        response_model=bodies.BatchAnswer,
        openapi_extra=bodies.documented(bodies.BatchRequest, {"steps": [FAITHFUL]}),
    )
    add(
        "/v1/check/messages",
        checks.messages,
        operation_id="check_messages",
        summary="Check the pending calls of a message list",
        response_model=bodies.MessagesAnswer,
        openapi_extra=bodies.documented(bodies.MessagesRequest, {"messages": _MESSAGES}),
    )
    add("/page/trace", checks.traced, include_in_schema=False)


def _add_monitoring(app: FastAPI, guard: Guard, metrics: Metrics, token: str | None) -> None:
    self_test = SelfTest(guard)
    for problem in self_test.result().problems:
        _log.error("the self-test failed, so /health answers 503: %s", problem)

    @app.get("/health", operation_id="health", response_model=bodies.Health, responses={503: {"model": bodies.Health}})
    def health() -> Response:
        """Run the known-answer self-test. Needs no token."""
        result = self_test.result()
        return _json(result, 503 if result.problems else 200)

    @app.get(
        "/metrics",
        operation_id="metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}, 401: _REFUSED[401], 403: _REFUSED[403]},
        openapi_extra={"security": [{}, {"token": []}]},
    )
    def prometheus_metrics(request: Request) -> Response:
        """Totals over all workers."""
        authorise(request, token)
        return Response(metrics.render(), media_type=CONTENT_TYPE)


def _add_page(app: FastAPI) -> None:
    def add(path: str, content: bytes, media_type: str) -> None:
        async def route() -> Response:
            return Response(content, media_type=media_type, headers=_PAGE_HEADERS)

        app.add_api_route(path, route, include_in_schema=False)

    add("/", (_PAGE / "index.html").read_bytes(), "text/html")
    add("/page/page.css", (_PAGE / "page.css").read_bytes(), "text/css")
    add("/page/page.js", (_PAGE / "page.js").read_bytes(), "text/javascript")
    add("/page/examples", bundled.path("examples").read_bytes(), "text/plain")


def _json(answer: BaseModel, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, "application/json")
