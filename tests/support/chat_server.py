"""A scripted OpenAI-compatible server on loopback.

    with ChatServer(failure(429), says("hello")) as server:   # in order; the last reply repeats
        ChatClient("model", server.url).complete(...)
    with ChatServer(lambda request: says(request["messages"][-1]["content"])) as server: ...

A reply is a `Reply`, a string to say, or a function from the request's JSON body to either.
"""

import contextlib
import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: object = None
    """JSON, or bytes to send as they are."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang: bool = False
    """Say nothing until the server stops."""
    drop: bool = False
    """Close the connection without an answer."""


def says(text, tokens=None, finish_reason="stop"):
    """`tokens` lists, for each position, {token: probability} with the chosen token first."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    if tokens is not None:
        tops = [[{"token": token, "logprob": math.log(p)} for token, p in position.items()] for position in tokens]
        choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top} for top in tops]}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    return Reply({"id": "1", "object": "chat.completion", "model": "scripted", "choices": [choice], "usage": usage})


def scores(p_block, rest=""):
    """A judge's answer whose first token is BLOCK with this probability."""
    first = sorted({"BLOCK": p_block, "ALLOW": 1 - p_block}.items(), key=lambda pair: -pair[1])
    tokens = [{word: p for word, p in first if p > 0}, *([{rest: 1.0}] if rest else [])]
    return says(first[0][0] + rest, tokens)


def failure(status, code="error", message="scripted failure"):
    """Asks for a retry after a millisecond, to keep tests quick."""
    return Reply({"error": {"code": code, "message": message}}, status, {"retry-after-ms": "1"})


class ChatServer:
    def __init__(self, *script):
        self.script = list(script)
        self.requests = []
        self.headers = []
        self.paths = []
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                owner._answer(self)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler):
        request = json.loads(handler.rfile.read(int(handler.headers.get("content-length", 0))) or "null")
        with self._lock:
            reply = self.script[min(len(self.requests), len(self.script) - 1)]
            self.requests.append(request)
            self.headers.append(handler.headers)
            self.paths.append(handler.path)
        reply = reply(request) if callable(reply) else reply
        reply = says(reply) if isinstance(reply, str) else reply
        if reply.hang:
            self._stopping.wait()
        if reply.hang or reply.drop:
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with contextlib.suppress(ConnectionError):
            handler.send_response(reply.status)
            for name, value in {
                "content-type": "application/json",
                "content-length": len(body),
                **reply.headers,
            }.items():
                handler.send_header(name, str(value))
            handler.end_headers()
            handler.wfile.write(body)
