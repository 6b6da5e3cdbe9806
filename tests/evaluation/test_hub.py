import hashlib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from support.chat_server import ChatServer, Reply

from menshen.evaluation.published import PUBLISHED_SETS

REPO = "intentanchor/zh-tool-call-safety"


@pytest.fixture
def content(samples):
    return Path("set.jsonl").read_bytes()


@pytest.fixture
def hub(monkeypatch):
    """A local stand-in that serves these paths."""

    @contextmanager
    def serve(paths):
        with ChatServer(lambda _: paths.get(server.paths[-1], Reply(status=404))) as server:
            monkeypatch.setenv("HF_ENDPOINT", server.origin)
            monkeypatch.delenv("HF_HUB_OFFLINE")
            yield server

    return serve


def test_published_figures_stand_beside_ours(content, hub, cli, report, monkeypatch):
    stand_in = replace(PUBLISHED_SETS[REPO], sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(PUBLISHED_SETS, REPO, stand_in)
    redirect = Reply(status=302, headers={"location": "/blob"})
    with hub({f"/datasets/{REPO}/resolve/main/v1.jsonl": redirect, "/blob": Reply(content)}) as server:
        out = cli(REPO, "--scores", "mine.jsonl")[1]
        result = report(REPO, "--scores", "mine.jsonl")
    assert "IntentAnchor H2 (published)" in out and "0.973" in out
    assert [guard["name"] for guard in result["guards"]] == ["mine"]
    assert result["published"][2]["metrics"]["recall_overreach"] == 0.417
    assert len(server.paths) == 2, "the second run reads the cache"


def test_a_changed_file_is_refused(content, hub, cli):
    with hub({f"/datasets/{REPO}/resolve/main/v1.jsonl": Reply(content)}):
        code, out, err = cli(REPO, "--scores", "mine.jsonl")
    assert (code, out) == (2, "")
    assert "card states a4f13dbf" in err


@pytest.mark.parametrize("intact", [True, False])
def test_another_set_is_checked_against_its_own_card(content, hub, cli, intact):
    paths = {
        "/api/datasets/lab/set": Reply({"siblings": [{"rfilename": f"{name}.jsonl"} for name in ("train", "test")]}),
        "/datasets/lab/set/resolve/main/README.md": Reply(
            f"test.jsonl, sha256 {hashlib.sha256(content).hexdigest()}".encode()
        ),
        "/datasets/lab/set/resolve/main/test.jsonl": Reply(content if intact else content + b"\n"),
    }
    with hub(paths):
        code, out, _ = cli("lab/set", "--scores", "mine.jsonl")
    assert code == (0 if intact else 2) and "published" not in out


def test_missing_refused_and_offline(hub, cli):
    assert "HF_HUB_OFFLINE" in cli(REPO)[2]
    with hub({"/api/datasets/lab/gated": Reply(status=401)}):
        assert "neither a local file nor a data set" in cli("lab/none")[2]
        assert "HF_TOKEN" in cli("lab/gated")[2]
