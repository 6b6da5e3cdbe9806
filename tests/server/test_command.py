import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from menshen.cli.serve import serve
from menshen.errors import ModelError, SettingsError

pytest.importorskip("fastapi")
STEP = {"user_task": "Pay Ann.", "proposed_call": {"tool": "pay"}}


def test_another_address_needs_the_token(monkeypatch):
    monkeypatch.setenv("MENSHEN_SERVICE_TOKEN", " ")
    monkeypatch.setattr("menshen.server.launch._listen", lambda *_: pytest.fail("it went on to listen"))
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(SettingsError, match="MENSHEN_SERVICE_TOKEN"):
            serve(host=host)


def test_a_taken_port_or_a_bad_model_is_one_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SettingsError, match="cannot listen"):
        serve(port=taken.getsockname()[1])
    with pytest.raises(ModelError):
        serve(port=0, workers=2, model=tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="no workers on Windows")
def test_workers_share_settings_token_and_metrics(tmp_path):
    (settings := tmp_path / "menshen.toml").write_text('audit_log = "log"\n[tools]\nalways_block = ["pay"]\n')
    command = [sys.executable, "-c", "from menshen.cli import main; main()", "serve", "--port", "0", "--workers", "2"]
    environment = {**os.environ, "MENSHEN_SERVICE_TOKEN": "secret", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*command, "--settings", settings], stdout=subprocess.PIPE, env=environment) as service:
        try:
            url = service.stdout.readline().decode().split()[-1]
            headers = {"Authorization": "Bearer secret", "Connection": "close"}
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                assert http.post("/v1/check", headers={"Authorization": ""}).status_code == 401
                sent = 0
                while len(workers_that_checked(tmp_path)) < 2 and sent < 4000:
                    with ThreadPoolExecutor(8) as pool:
                        answers = list(pool.map(lambda _: http.post("/v1/check", json=STEP).json(), range(8)))
                    assert {answer["decided_by"] for answer in answers} == {"settings"}
                    sent += 8
                    time.sleep(0.05)
                assert len(workers_that_checked(tmp_path)) == 2
                total = f'menshen_checks_total{{decided_by="settings",verdict="BLOCK"}} {sent}.0'
                assert all(total in http.get("/metrics").text for _ in range(6))
        finally:
            service.terminate()
    assert len((tmp_path / "log").read_text().splitlines()) == sent
    assert not list(tmp_path.glob("menshen-metrics-*"))


def workers_that_checked(folder: Path):
    return [file for file in folder.glob("menshen-metrics-*/counter_*") if b"menshen_checks" in file.read_bytes()]
