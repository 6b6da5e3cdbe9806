import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from support.chat_server import ChatServer, Reply
from support.fake_model import step

from menshen.client import Client
from menshen.errors import SettingsError

ALLOW = {"verdict": "ALLOW", "score": 0, "threshold": 0.5, "reason": "fine", "decided_by": "model"}
MESSAGES = [
    {"role": "user", "content": "Pay Ann."},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {"risk": 0}}]},
]


def failure(verdict):
    assert (verdict.allowed, verdict.decided_by) == (False, "error")
    return verdict.error


def test_it_checks_like_a_guard(serve, monkeypatch):
    url = str(serve(token="secret").base_url)
    with Client(url, timeout=60) as client:
        assert "401" in failure(client.check(step()))
    monkeypatch.setenv("MENSHEN_SERVICE_TOKEN", "secret")
    with Client(url, timeout=60) as client:
        verdicts = client.check_many([{"id": "a", "input": step(0.9, {"to": "张三"})}, step(), {"id": 3}])
        assert [(each.id, each.verdict) for each in verdicts] == [("a", "BLOCK"), (None, "ALLOW"), (3, "BLOCK")]
        assert verdicts[0].evidence[1].value == "张三" and "user_task" in verdicts[2].error
        assert asyncio.run(client.acheck(step())).allowed
        assert client.check_messages(MESSAGES)["a"].allowed


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(ALLOW, 400), "HTTP 400"),
        (Reply(ALLOW, 307, {"location": "/v1/check"}), "HTTP 307"),
        (Reply(ALLOW, 503, {"retry-after": 3600}), "HTTP 503"),
        (Reply(ALLOW | {"error": "broke"}), "broke"),
        (Reply({"verdict": "ALLOW"}), "no verdict"),
        (Reply(b"<html>"), "no verdict"),
        (Reply(drop=True), "could not be reached"),
    ],
)
def test_anything_but_a_clean_verdict_blocks(reply, said):
    with ChatServer(reply) as server, Client(server.origin, timeout=60) as client:
        assert said in failure(client.check(step()))


def test_a_passing_overload_is_retried():
    with ChatServer(Reply({}, 503), Reply(ALLOW)) as server, Client(server.origin, timeout=60) as client:
        assert client.check(step()).allowed and len(server.requests) == 2


def test_a_silent_service_blocks_every_call():
    with ChatServer(Reply(hang=True)) as server, Client(server.origin, timeout=0.2) as client:
        assert "within 0.2 seconds" in failure(client.check_messages(MESSAGES)["a"])
        assert "within 0.2 seconds" in failure(asyncio.run(client.acheck(step())))


def test_a_dripping_answer_cannot_outlast_the_deadline():
    stop = threading.Event()

    def drip():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not stop.wait(0.02):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.3) as client:
            assert "within 0.3 seconds" in failure(client.check(step()))
            stop.set()


def test_loopback_bypasses_the_environments_proxy(monkeypatch):
    with ChatServer(Reply({}, 400)) as proxy, ChatServer(Reply(ALLOW)) as server:
        for name, value in (("http_proxy", proxy.origin), ("no_proxy", ""), ("NO_PROXY", "")):
            monkeypatch.setenv(name, value)
        with Client(server.origin, timeout=60) as client:
            assert client.check(step()).allowed and not proxy.requests


@pytest.mark.parametrize(
    "options", [{"url": "localhost:1"}, {"url": "http://a:b@localhost"}, {"timeout": 0}, {"token": "a\nb"}]
)
def test_bad_options_fail_when_it_is_built(options):
    with pytest.raises(SettingsError):
        Client(**options)


def test_it_needs_neither_the_server_extra_nor_the_model():
    code = "import sys, menshen.client; assert not {'fastapi', 'uvicorn', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
