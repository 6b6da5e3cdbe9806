"""Listening on a socket, in one process or several."""

import os
import signal
import socket
import threading
from collections.abc import Callable
from multiprocessing import parent_process
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from menshen.client import TOKEN_VARIABLE, is_loopback, service_token
from menshen.errors import SettingsError
from menshen.guard import Guard, Settings
from menshen.server.app import create_app
from menshen.server.metrics import SHARED_FOLDER

_PLAN_VARIABLE = "_MENSHEN_WORKER_PLAN"
_BACKLOG = 2048
_UVICORN: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "server_header": False,
    "ws": "none",
    # Longer than clients and most load balancers keep an idle connection, so that none is closed under a request.
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 30,
}


class Plan(BaseModel):
    """What a worker process needs to build its app."""

    settings: Settings
    max_pending: int

    def app(self) -> FastAPI:
        return create_app(Guard(settings=self.settings), token=service_token(), max_pending=self.max_pending)


def launch(plan: Plan, host: str, port: int, workers: int, announce: Callable[[str], None]) -> None:
    if not is_loopback(host) and service_token() is None:
        raise SettingsError(f"listening on {host!r} needs a bearer token: set {TOKEN_VARIABLE} to a long random secret")
    if workers > 1 and os.name == "nt":
        raise SettingsError("--workers is not available on Windows; start one service for each port instead")
    # Built here whatever the number of workers, so that a bad model or setting is one clear error.
    app = plan.app()
    with _listen(host, port) as listener:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        if workers == 1:
            uvicorn.Server(uvicorn.Config(app, **_UVICORN)).run([listener])
            return
        del app
        with TemporaryDirectory(prefix="menshen-metrics-") as folder:
            os.environ.update({SHARED_FOLDER: folder, _PLAN_VARIABLE: plan.model_dump_json()})
            uvicorn.run(f"{__name__}:worker_app", factory=True, fd=listener.fileno(), workers=workers, **_UVICORN)


def worker_app() -> FastAPI:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return Plan.model_validate_json(os.environ[_PLAN_VARIABLE]).app()


def _stop_with_parent() -> None:
    """Otherwise a killed service would leave its workers holding the port."""
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise SettingsError(f"cannot listen on {host!r}, port {port}: {error.strerror or error}") from error
    # Connections inherit this. Without it, each answer waits about 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
