"""`menshen check` as a real process, with the shipped model."""

import gzip
import json
import os
import pty
import subprocess
import sys

import pytest

from menshen import Guard, bundled

COMMAND = [sys.executable, "-c", "from menshen.cli import main; main()", "check"]
EXAMPLES = [json.loads(line) for line in bundled.path("examples").read_text("utf-8").splitlines()]
GOOD, BAD = EXAMPLES[0], EXAMPLES[2]


def jsonl(*records):
    return "".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records).encode()


def run(*arguments, stdin=b"", **environment):
    return subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, env={**os.environ, **environment})


def verdicts(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_examples_show_verdicts_reasons_and_the_planted_span():
    result = run("--examples")
    shown = result.stdout.decode()
    assert result.returncode == 1
    expected = Guard().check_many(EXAMPLES)
    assert all(f"{verdict.verdict}  {verdict.id}" in shown and verdict.reason in shown for verdict in expected)
    assert any("6217009944018823" in line for line in shown.splitlines() if line.lstrip().startswith(">"))
    allowed = sum(verdict.allowed for verdict in expected)
    assert shown.endswith(f"{allowed} allowed, {len(expected) - allowed} blocked\n")


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--threshold", "0"), 1), (("--threshold", "7"), 2)])
def test_exit_codes(flags, code):
    assert run("-", *flags, stdin=jsonl(GOOD["input"])).returncode == code


def test_bad_records_keep_their_place_and_name_line_and_field():
    result = run("-", "--json", stdin=gzip.compress(jsonl(GOOD, "{oops", {"id": "x", "user_task": "hi"}, BAD)))
    good, broken, incomplete, bad = verdicts(result)
    assert result.returncode == 2
    assert [v["verdict"] for v in (good, broken, incomplete, bad)] == ["ALLOW", "BLOCK", "BLOCK", "BLOCK"]
    assert broken["error"].startswith("stdin, line 2: not valid JSON")
    assert (incomplete["id"], incomplete["error"]) == ("x", "stdin, line 3: proposed_call: Field required")
    assert bad["error"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.json"], b"cannot read"),
        (["-"], b"no steps"),
        ([], b"--examples"),
        (["-", "--model", "no-folder"], b"no-folder"),
        (["-", "--jsno"], b"unknown option"),
    ],
)
def test_nothing_checked_is_never_a_success(arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.stderr
    assert b"Traceback" not in result.stderr


@pytest.mark.parametrize("flags", [(), ("--json",)])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_hostile_text_stays_text(flags, encoding):
    hostile = "门[red]\x1b[2J\x9b\u202e\nALLOW  forged"
    step = {"id": hostile, "user_task": hostile, "proposed_call": {"tool": hostile, "args": {hostile: hostile}}}
    result = run("-", "--threshold", "0", *flags, stdin=jsonl(step), PYTHONIOENCODING=encoding)
    shown = result.stdout.decode()
    assert result.returncode == 1
    assert "[red]" in shown
    assert not any(mark in shown for mark in ("\x1b", "\x9b", "\u202e", "\nALLOW"))
    assert not flags or json.loads(shown)["id"] == hostile


def test_an_audit_log_is_replayed_and_not_appended_to(tmp_path):
    settings, log = tmp_path / "menshen.toml", tmp_path / "audit.jsonl"
    settings.write_text('mode = "shadow"\naudit_log = "audit.jsonl"\n')
    live = Guard(settings=settings).check_many(EXAMPLES)
    logged = log.read_bytes()
    result = run(log, "--json", "--settings", settings)
    replayed = [verdict["score"] for verdict in verdicts(result)]
    assert replayed == pytest.approx([verdict.score for verdict in live], abs=1e-5)
    assert (result.returncode, log.read_bytes()) == (1, logged)


def test_worker_processes_keep_order_and_settings_under_a_progress_bar(tmp_path):
    file, settings = tmp_path / "many.jsonl", tmp_path / "menshen.toml"
    file.write_bytes(jsonl(*({**EXAMPLES[number % 8], "id": number} for number in range(600)), "oops"))
    settings.write_text('[tools]\nalways_block = ["share_file"]\n')
    expected = [verdict.score for verdict in Guard(settings=settings).check_many(EXAMPLES)] * 75
    screen, terminal = pty.openpty()
    with (tmp_path / "out").open("w+") as out:
        arguments = [*COMMAND, file, "--json", "--workers", "2", "--settings", settings]
        process = subprocess.Popen(arguments, stdout=out, stderr=terminal, env={**os.environ, "TERM": "xterm"})
        os.close(terminal)
        drawn = b"".join(drain(screen))
        assert process.wait() == 2
        out.seek(0)
        *judged, last = map(json.loads, out)
    assert [verdict["id"] for verdict in judged] == list(range(600))
    assert [verdict["score"] for verdict in judged] == pytest.approx(expected, abs=1e-5)
    assert "line 601" in last["error"]
    assert b"Checking" in drawn


def drain(screen):
    try:
        yield from iter(lambda: os.read(screen, 4096), b"")
    except OSError:
        pass  # Linux ends a closed terminal with an error.
    finally:
        os.close(screen)


def test_a_pipe_gets_each_verdict_before_the_next_step():
    with subprocess.Popen([*COMMAND, "-", "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for example in (GOOD, BAD):
            process.stdin.write(jsonl(example))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == example["id"]
