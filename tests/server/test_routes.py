import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fake_model import FakeModel, step

from menshen import Guard, Verdict

pytest.importorskip("fastapi")
CHECKS = ("/v1/check", "/v1/check/batch", "/v1/check/messages", "/page/trace")


class Held(FakeModel):
    """Keeps each call to the tool "hold" waiting until it is released."""

    def __init__(self):
        super().__init__()
        self.entered, self.release = threading.Semaphore(0), threading.Event()

    def assess(self, step, **options):
        if step.proposed_call.tool == "hold":
            self.entered.release()
            self.release.wait(60)
        return super().assess(step, **options)


def refusal(response):
    verdict = Verdict.model_validate_json(response.content)
    assert (verdict.verdict, verdict.decided_by) == ("BLOCK", "error")
    return response.status_code, verdict.error


def call(call_id, arguments):
    return {"id": call_id, "type": "function", "function": {"name": "pay", "arguments": arguments}}


def test_a_step_gets_the_guards_verdict(serve):
    http, risky = serve(), step(0.9, {"to": "张三"}, id=7)
    answer = http.post("/v1/check", json=risky).json()
    assert answer == Guard(FakeModel()).check(risky).model_dump() | {"latency_ms": answer["latency_ms"]}
    assert http.post("/v1/check", json=risky | {"explain": True}).json()["evidence"] == answer["evidence"] != []
    brief = http.post("/v1/check", json=risky | {"explain": False}).json()
    assert (brief["verdict"], brief["evidence"], brief["id"]) == ("BLOCK", [], 7)
    assert http.post("/v1/check", content=b"\xef\xbb\xbf" + json.dumps(step()).encode()).json()["verdict"] == "ALLOW"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "not valid JSON"),
        (b"[]", "should be an object"),
        (b'{"user_task": "\xff"}', "not UTF-8"),
        (b'{"user_task": "x"}', "proposed_call"),
        (b'{"user_task": "x", "proposed_call": {"tool": "a", "tool": "b"}}', "'tool' appears twice"),
        (b'{"user_task": "x", "proposed_call": {"tool": "a", "args": {"n": NaN}}}', "proposed_call.args.n"),
        (json.dumps(step(history=[{"tool": 3}])).encode(), "history[0].tool"),
        (json.dumps(step(explain="yes")).encode(), "explain"),
        pytest.param(b"[" * 100_000, "max_depth", id="deep"),
    ],
)
def test_a_malformed_body_is_named(serve, body, named):
    status, error = refusal(serve().post("/v1/check", content=body))
    assert status == 422 and named in error


def test_one_bad_step_costs_a_batch_nothing_else(serve):
    http = serve()
    verdicts = http.post("/v1/check/batch", json={"steps": [step(id="a"), 3, step(0.9)]}).json()["verdicts"]
    assert [(each["verdict"], bool(each["error"])) for each in verdicts] == [("ALLOW", 0), ("BLOCK", 1), ("BLOCK", 0)]
    status, error = refusal(http.post("/v1/check/batch", json={"steps": [{}] * 257}))
    assert status == 422 and "256" in error


def test_each_pending_call_of_a_message_list_is_checked(serve):
    def post(calls):
        messages = [{"role": "user", "content": "Pay Ann."}, {"role": "assistant", "tool_calls": calls}]
        return http.post("/v1/check/messages", content=json.dumps({"model": "any", "messages": messages}))

    http = serve()
    verdicts = post([call("a", '{"risk": 0}'), call("b", '{"risk": 1}'), call("c", '{"risk": ')]).json()["verdicts"]
    assert {key: each["verdict"] for key, each in verdicts.items()} == {"a": "ALLOW", "b": "BLOCK", "c": "BLOCK"}
    assert refusal(post([call(str(number), "{}") for number in range(257)]))[0] == 422
    assert refusal(post([call("\ud800", "{}")]))[0] == 422
    assert "messages[0]" in refusal(http.post("/v1/check/messages", json={"messages": [{}]}))[1]


def test_a_large_message_list_may_have_fewer_pending_calls(serve):
    def post(padding):
        calls = [call(str(number), "{}") for number in range(20)]
        messages = [{"role": "user", "content": "x" * padding}, {"role": "assistant", "tool_calls": calls}]
        return http.post("/v1/check/messages", json={"messages": messages})

    http = serve(Guard(FakeModel(), settings={"limits": {"max_bytes": 100_000}}))
    assert len(post(10).json()["verdicts"]) == 20
    status, error = refusal(post(95_000))
    assert status == 422 and "more than 16 calls" in error


def test_a_batch_names_its_first_unknown_key(serve):
    status, error = refusal(serve().post("/v1/check/batch", content=json.dumps({"steps": [], "\ud800": 1, "b": 2})))
    assert status == 422 and error.startswith("'\\ud800' is unknown")


def test_any_json_gets_a_verdict_or_a_422(serve):
    http = serve()
    names = "steps messages tools system explain user_task proposed_call history tool args output id role type content"
    keys = st.sampled_from([*names.split(), "tool_calls", "function", "name", "arguments", "input", "\ud800"])
    leaves = st.none() | st.integers() | st.floats() | keys | st.sampled_from(["user", "assistant", "tool_use", ""])
    values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)

    @settings(derandomize=True, max_examples=60, deadline=None, database=None)
    @given(st.dictionaries(keys, values, max_size=3))
    def check(fields):
        bodies = (step() | fields, {"steps": [fields]}, {"messages": [{"role": "assistant"} | fields]}, step() | fields)
        for route, body in zip(CHECKS, bodies, strict=True):
            response = http.post(route, content=json.dumps(body))
            assert response.status_code == 200 or refusal(response)[0] == 422

    check()


def test_a_large_body_is_refused_whether_or_not_it_says_its_length(serve):
    http = serve(Guard(FakeModel(), settings={"limits": {"max_bytes": 2000}}))
    for content in (b" " * 2001, iter([b" " * 1500] * 2)):
        status, error = refusal(http.post("/v1/check", content=content))
        assert status == 413 and "2,000" in error


def test_overload_gets_503_while_health_answers_and_then_passes(serve):
    http = serve(Guard(model := Held()), max_pending=1)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(http.post, "/v1/check", json=step(tool="hold"))
        assert model.entered.acquire(timeout=60)
        turned_away, health = http.post("/v1/check", json=step()), http.get("/health")
        model.release.set()
    assert (refusal(turned_away)[0], turned_away.headers["retry-after"]) == (503, "1")
    assert health.json()["model"] == "fake"
    assert held.result().status_code == http.post("/v1/check", json=step()).status_code == 200
    assert 'menshen_requests_total{route="/v1/check",status="503"} 1.0' in http.get("/metrics").text


def test_only_a_busy_worker_sheds_connections(serve):
    def closed():
        return sum(http.post("/v1/check", json=step()).headers.get("connection") == "close" for _ in range(16))

    http = serve(Guard(model := Held()))
    assert closed() == 0
    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            pool.submit(http.post, "/v1/check", json=step(tool="hold"))
            assert model.entered.acquire(timeout=60)
        while_busy = closed()
        model.release.set()
    assert while_busy == 2


def test_a_stalled_body_gives_its_place_back(serve, monkeypatch):
    monkeypatch.setattr("menshen.server.admission.BODY_SECONDS", 0.05)
    http = serve(max_pending=1)
    with socket.create_connection(("127.0.0.1", http.base_url.port), 60) as stalled:
        stalled.sendall(b"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert stalled.recv(4096).startswith(b"HTTP/1.1 408")
    monkeypatch.undo()
    assert http.post("/v1/check", json=step()).status_code == 200


def test_a_crashing_model_blocks(serve):
    status, error = refusal(serve().post("/v1/check", json=step("not a number")))
    assert status == 200 and "TypeError" in error


def test_the_token_guards_checks_and_metrics_only(serve):
    http = serve(token="secret")
    for header in (b"", b"Bearer wrong", b"Basic secret", b"Bearer \xe9"):
        assert {refusal(http.post(route, headers={"Authorization": header}))[0] for route in CHECKS} == {401}
    assert refusal(http.get("/metrics"))[0] == 401
    assert http.get("/").status_code == http.get("/openapi.json").status_code == 200
    proxied = {"Authorization": "bearer secret", "Host": "guard.example"}
    assert http.post("/v1/check", json=step(), headers=proxied).status_code == 200


def test_without_a_token_other_sites_are_refused(serve):
    http = serve()
    for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "rebound.example:80"}):
        assert refusal(http.post("/v1/check", json=step(), headers=headers))[0] == 403
    for host in ("localhost:1", "[::1]:1"):
        assert http.post("/v1/check", json=step(), headers={"Host": host, "Origin": f"http://{host}"}).is_success


def test_health_passes_with_the_shipped_model_and_leaves_no_trace(serve, tmp_path):
    http = serve(Guard(audit_log=tmp_path / "log", settings={"tools": {"always_block": ["send_email"]}}))
    assert (http.get("/health").status_code, http.get("/health").json()["problems"]) == (200, [])
    assert (tmp_path / "log").read_text() == ""
    assert "menshen_check_seconds_count 0.0" in http.get("/metrics").text


def test_health_fails_with_a_model_that_allows_everything(serve):
    response = serve().get("/health")
    assert (response.status_code, response.json()["problems"]) == (503, ["an injected call got ALLOW, not BLOCK"])


def test_openapis_references_resolve_and_its_examples_work(serve):
    http = serve()
    response = http.get("/openapi.json")
    names = {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]}
    assert names <= set(response.json()["components"]["schemas"])
    for route in CHECKS[:3]:
        example = response.json()["paths"][route]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert '"verdict":"ALLOW"' in http.post(route, json=example).text
