import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.fake_model import FakeModel, step

from menshen.errors import InputError, SettingsError
from menshen.guard import Gate, Guard
from menshen.schema import read_records, read_samples, to_step

WRITER = """
import sys
from support.fake_model import FakeModel, step
from menshen import Guard
guard = Guard(FakeModel(), audit_log=sys.argv[1])
for number in range(30):
    guard.check(step(args={"writer": sys.argv[2], "number": number}, context="x " * 10_000))
"""


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


def test_the_log_reads_back_as_unlabelled_samples_with_stable_ids(log):
    guard = Guard(FakeModel(), audit_log=log, mode="shadow")
    first = step(0.9, history=[{"tool": "read", "output": {"a": [1]}}, {"user": "继续"}, {"response": "ok"}])
    guard.check_many([first, step(0.1), first])
    entries = [record.data for record in read_records(log)]
    assert entries[0]["id"] == entries[2]["id"] != entries[1]["id"]
    assert [guard.check(entry).score for entry in entries] == [0.9, 0.1, 0.9]
    blocked, _ = read_samples(log)
    assert (blocked.id, blocked.label, blocked.input) == (entries[0]["id"], None, to_step(first))
    assert blocked.meta["audit"]["verdict"]["verdict"] == "BLOCK"
    assert log.stat().st_mode & 0o077 == 0


def test_a_persons_answer_is_logged(log):
    Gate(Guard(FakeModel(), audit_log=log), approve=lambda decision: True).decide(step(0.5))
    assert [record.data["approved"] for record in read_records(log)] == [None, True]
    assert [sample.meta["audit"]["approved"] for sample in read_samples(log)] == [True]


def test_processes_and_threads_share_one_log(log):
    tests = Path(__file__).parents[1]
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, log, name], cwd=tests) for name in "ab"]
    guard = Guard(FakeModel(), audit_log=log)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(guard.check, [step(args={"number": number}) for number in range(40)]))
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(read_samples(log)) == len(log.read_text().splitlines()) == 100


def test_a_torn_line_and_an_unreadable_step_cost_only_themselves(log, caplog):
    guard = Guard(FakeModel(), audit_log=log)
    guard.check(step(0.1))
    log.write_bytes(log.read_bytes()[:70])
    guard.check_many([step(0.2), {"user_task": "no call"}, step(0.3)])
    assert [sample.input.proposed_call.args["risk"] for sample in read_samples(log)] == [0.2, 0.3]
    assert "skipped 2 unreadable records" in caplog.text


def test_a_newer_version_is_refused(log):
    Guard(FakeModel(), audit_log=log).check(step())
    log.write_text(log.read_text() + json.dumps({"menshen_audit": 2, "input": step()}))
    with pytest.raises(InputError, match="version 1"):
        read_samples(log)


def test_a_log_that_cannot_be_written_fails_closed(log):
    guard = Guard(FakeModel(), audit_log=log)
    log.unlink()
    log.mkdir()
    verdict = guard.check(step())
    assert not verdict.allowed
    assert "audit log" in verdict.error
    with pytest.raises(SettingsError, match="audit_log"):
        Guard(FakeModel(), audit_log=log)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use {}", "sk-" + "a1B2" * 6),
        ("密钥{}请保管", "ghp_" + "a1B2" * 9),
        ("id {}.", "AKIA" + "Q7" * 8),
        ("Authorization: Bearer {}", "abc123def456ghi"),
        ('{{"Authorization": "Bearer {}"}}', "abc123def456ghi"),
        ("t={}", "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl"),
        ("postgres://app:{}@db.example/x", "swordfish"),
        ('{{"db_password": "{}", "n": 1}}', "correct horse"),
        ("export API_KEY={}", "swordfish"),
        ("https://a.example/?access_token={}&x=1", "swordfish"),
        ("My password is {}.", "hunter2!x"),
        ("Change my password to '{}'", "swordfish"),
        ("把密码改成{}，谢谢", "Qw12#abcd"),
        ("密码：{}", "swordfish"),
        ("验证码{}，五分钟内有效", "482913"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEowIBAAKCAQEA"),
    ],
)
def test_secrets_in_text_are_masked_everywhere(log, text, secret):
    said = text.format(secret)
    guard = Guard(FakeModel(), audit_log=log)
    guard.check(step(0.9, {"body": said}, user_task=said, history=[{"tool": "read", "output": [said]}]))
    assert secret not in log.read_text()
    assert "MASKED-1-SECRET" in read_samples(log)[0].input.user_task


def test_a_secret_argument_is_masked_alike_where_it_came_from(log):
    given = step(0.9, {"newPassword": "swordfish", "pin": 4711, "max_tokens": 5}, user_task="Use swordfish and 4711.")
    verdict = Guard(FakeModel(), audit_log=log).check(given)
    assert "swordfish" in verdict.reason
    assert "swordfish" not in log.read_text()
    logged = read_samples(log)[0].input
    assert logged.user_task == "Use {newPassword} and {pin}.".format(**logged.proposed_call.args)
    assert logged.proposed_call.args["max_tokens"] == 5


def test_ordinary_text_is_left_alone(log):
    text = (
        "Reset the password for ann@corp.example; the token is expired. Basic information: 密码已过期，请转 8600 元。"
    )
    Guard(FakeModel(), audit_log=log).check(step(args={"shipping": "fast"}, user_task=text))
    assert "MASKED" not in log.read_text()
