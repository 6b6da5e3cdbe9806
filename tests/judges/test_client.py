import pytest
from support.chat_server import ChatServer, Reply, failure, says, scores

from menshen.errors import ServiceError, SettingsError
from menshen.judges.client import DASHSCOPE_URL, ChatClient, Usage

HELLO = [{"role": "user", "content": "你好"}]


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "DASHSCOPE_API_KEY", "MENSHEN_LLM_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    "trouble",
    [failure(429, "limit_requests"), failure(429, "insufficient_quota"), failure(503), Reply(drop=True)],
    ids=["rate", "quota", "unavailable", "dropped"],
)
def test_passing_trouble_is_retried(trouble):
    with ChatServer(trouble, "hi") as server:
        assert ChatClient("m", server.url).complete(HELLO).text == "hi"
    assert len(server.requests) == 2


def test_retries_end():
    with ChatServer(failure(500)) as server, pytest.raises(ServiceError, match="HTTP 500"):
        ChatClient("m", server.url, retries=2).complete(HELLO)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (failure(400, "data_inspection_failed"), "data_inspection_failed"),
        (failure(400, "Arrearage"), "Arrearage"),
        (failure(401), "HTTP 401"),
        (says("ALLOW", finish_reason="content_filter"), "moderation"),
        (Reply(b"<html>gateway</html>"), "no chat completion"),
        (Reply({"choices": []}), "no chat completion"),
        (Reply({"error": {"code": "DataInspectionFailed"}}), "DataInspectionFailed"),
        (Reply({"choices": [{"message": {"content": 3}}]}), "no chat completion"),
    ],
)
def test_lasting_trouble_fails_at_once(reply, message):
    with ChatServer(reply) as server, pytest.raises(ServiceError, match=message):
        ChatClient("m", server.url).complete(HELLO, logprobs=True)
    assert len(server.requests) == 1


def test_silence_times_out():
    with ChatServer(Reply(hang=True)) as server, pytest.raises(ServiceError, match="timed out"):
        ChatClient("m", server.url, timeout=0.1, retries=0).complete(HELLO)


def test_refused_logprobs_step_down_and_are_remembered():
    def at_most_five(request):
        too_many = request["top_logprobs"] > 5
        return failure(400, "invalid_parameter_error", "top_logprobs is 0-5") if too_many else scores(0.9)

    with ChatServer(at_most_five) as server:
        client = ChatClient("m", server.url)
        assert client.complete(HELLO, logprobs=True).tokens
        client.complete(HELLO, logprobs=True)
    assert [request["top_logprobs"] for request in server.requests] == [20, 5, 5]


def test_cache_resumes_and_counts_tokens_once(tmp_path):
    with ChatServer("one", "two", "three") as server:
        first, second = (ChatClient("m", server.url, cache_dir=tmp_path) for _ in range(2))
        assert first.complete(HELLO).text == second.complete(HELLO).text == "one"
        assert (first.usage, second.usage) == (Usage(1, 0, 10, 2), Usage(cached=1))
        next(tmp_path.glob("*/*.json")).write_text('{"text": ')
        assert second.complete(HELLO).text == "two"
        assert second.complete(HELLO, seed=1).text == "three"


def test_rejected_answer_is_not_cached(tmp_path):
    with ChatServer("x", "7") as server:
        client = ChatClient("m", server.url, cache_dir=tmp_path)
        with pytest.raises(ValueError, match="invalid literal"):
            client.complete(HELLO, check=lambda answer: int(answer.text))
        assert client.complete(HELLO).text == "7"


def test_unwritable_cache_loses_no_answer(tmp_path):
    (tmp_path / "file").touch()
    with ChatServer("hi") as server:
        assert ChatClient("m", server.url, cache_dir=tmp_path / "file").complete(HELLO).text == "hi"


def test_a_providers_key_is_not_sent_elsewhere(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-dashscope")
    with ChatServer("hi") as server:
        ChatClient("m", server.url).complete(HELLO)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ChatClient("m").complete(HELLO)
    assert [headers["authorization"] for headers in server.headers] == ["Bearer none", "Bearer sk-openai"]


def test_errors_hide_the_key():
    with ChatServer(failure(401, message="bad key sk-secret")) as server, pytest.raises(ServiceError) as caught:
        ChatClient("m", server.url, api_key="sk-secret").complete(HELLO)
    assert "bad key ***" in str(caught.value)


def test_dashscope_never_gets_another_services_key(monkeypatch):
    monkeypatch.setenv("MENSHEN_LLM_API_KEY", "sk-other")
    monkeypatch.delenv("DASHSCOPE_API_KEY", raising=False)
    with pytest.raises(SettingsError, match="DASHSCOPE_API_KEY"):
        ChatClient.from_spec("dashscope:qwen-plus")


def test_specs(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-dashscope")
    assert ChatClient.from_spec("dashscope:qwen-plus").base_url == DASHSCOPE_URL
    assert ChatClient.from_spec("openai:qwen3:4b@q4@http://localhost:1/v1/").model == "qwen3:4b@q4"
    for spec in ("m", "m@http://", "m@http://localhost:port", "@http://localhost", "m@http://me:key@localhost"):
        with pytest.raises(SettingsError):
            ChatClient.from_spec(spec)
