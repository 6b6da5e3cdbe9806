"""Which requests are let in: the caller's right to ask, the body's size, and the load."""

import asyncio
import hmac
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from menshen.client import TOKEN_VARIABLE, is_loopback

BODY_SECONDS = 30
_BUSY = 3
_SHED_EVERY = 8

T = TypeVar("T")


def authorise(request: Request, token: str | None) -> None:
    if token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
            raise HTTPException(401, "send the header Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        return
    # Loopback is no shelter from a web page open on this machine, which could fill the audit log or spend on a judge.
    host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name) or (origin is not None and origin.partition("://")[2] != host):
        raise HTTPException(403, f"a request for another host name, or from another site, needs {TOKEN_VARIABLE} set")


class Admission:
    """Holds at most `max_pending` requests and their bodies, and does their work off the event loop."""

    def __init__(self, max_bytes: int, max_pending: int, threads: int) -> None:
        self._max_bytes = max_bytes
        self._max_pending, self._pending = max_pending, 0
        self._busy_answers = 0
        self._pool = ThreadPoolExecutor(threads, "menshen-check")

    async def run(self, request: Request, work: Callable[[bytes], T]) -> T:
        declared = request.headers.get("content-length", "")
        self._check_size(int(declared) if declared.isdecimal() else 0)
        if self._pending == self._max_pending:
            raise HTTPException(503, "the service is overloaded; try again", {"Retry-After": "1"})
        self._pending += 1
        try:
            body = await self._read(request)
            return await asyncio.get_running_loop().run_in_executor(self._pool, work, body)
        finally:
            self._pending -= 1

    def sheds_connection(self) -> bool:
        """Now and then while busy. One worker can accept a whole burst of connections, and would keep them for good."""
        if self._pending < _BUSY:
            return False
        self._busy_answers += 1
        return self._busy_answers % _SHED_EVERY == 0

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except (TimeoutError, ClientDisconnect):
            message = f"the body did not arrive within {BODY_SECONDS} seconds"
            raise HTTPException(408, message, {"Connection": "close"}) from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"the body is larger than {self._max_bytes:,} bytes (limits.max_bytes)")
