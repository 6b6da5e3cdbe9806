import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
from support.fake_model import FakeModel

from menshen import Guard


@pytest.fixture(autouse=True)
def _no_token(monkeypatch):
    monkeypatch.delenv("MENSHEN_SERVICE_TOKEN", raising=False)


@pytest.fixture
def serve():
    """Starts a real server on loopback and gives an HTTP client for it."""
    uvicorn = pytest.importorskip("uvicorn")
    from menshen.server.app import create_app

    with ExitStack() as stack:

        def start(guard=None, **options):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            app = create_app(guard or Guard(FakeModel()), **options)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join, 30)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield start
