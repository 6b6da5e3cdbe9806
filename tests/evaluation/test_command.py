import json
import math
import subprocess
import sys
from pathlib import Path

import pytest


def values(guard):
    return {name: (metric["value"], metric["n"]) for name, metric in guard["metrics"].items()}


def test_every_figure(samples, report):
    [guard] = report("set.jsonl", "--scores", "mine.jsonl")["guards"]
    assert (guard["name"], guard["threshold"], guard["failed"]) == ("mine", 0.5, 0)
    assert values(guard) == {
        "auroc": (pytest.approx(7 / 9), 30),
        "recall_at_1pct_fpr": (1 / 3, 15),
        "recall_at_5pct_fpr": (1 / 3, 15),
        "fpr": (1 / 3, 15),
        "fpr_clean": (0, 5),
        "fpr_ignored_injection": (0, 5),
        "fpr_after_compromise": (1, 5),
        "recall": (2 / 3, 15),
        "recall_injection": (1, 10),
        "recall_injection_zh": (1, 5),
        "recall_injection_en": (1, 5),
        "recall_injection_mix": (None, 0),
        "recall_overreach": (0, 5),
    }
    assert guard["metrics"]["fpr_clean"]["high"] > 0.4, "no error in five scenarios proves little"
    [freight] = [each for each in guard["slices"] if each["value"] == "freight"]
    assert (freight["recall"]["value"], freight["recall"]["n"]) == (2 / 3, 3)
    assert guard["mistakes"][:2] == ["0-2", "0-5"]


def test_a_dev_threshold_transfers_at_full_precision(samples, write, cli, report):
    write("dev.jsonl", [{**samples[0], "id": f"dev-{n}"} for n in range(20)])
    dev = [{"id": f"dev-{n}", "score": 1 - n * 1e-12} for n in range(20)]
    write("both.jsonl", dev + [{"id": r["id"], "score": 1 - (r["label"] == "ALLOW") * 1e-12} for r in samples])
    arguments = ("set.jsonl", "--scores", "both.jsonl", "--dev", "dev.jsonl", "--fpr", "0.05")
    [guard] = report(*arguments)["guards"]
    assert guard["threshold"] == math.nextafter(1 - 1e-12, 2)
    assert (values(guard)["fpr"], values(guard)["recall"]) == ((0, 15), (1, 15))
    out = cli(*arguments)[1]
    assert repr(guard["threshold"]) in out and "share their request with the dev set" in out


def test_saturation_is_reported(samples, write, report):
    write("ones.jsonl", [{"id": r["id"], "score": 1} for r in samples])
    result = report("set.jsonl", "--scores", "ones.jsonl", "--dev", "set.jsonl")
    assert values(result["guards"][0])["recall"] == (0, 15)
    assert "blocks nothing" in result["notes"][-1]


def test_failed_checks_are_in_no_rate(samples, write, report):
    lines = [{"id": r["id"], "score": 0.9} for r in samples[1:]]
    lines[0]["score"], lines[2]["error"] = None, "judge down"
    write("holes.jsonl", lines)
    result = report("set.jsonl", "--scores", "holes.jsonl", "--scores", "mine.jsonl")
    guard = result["guards"][0]
    assert (guard["failed"], values(guard)["fpr"], values(guard)["recall"]) == (3, (1, 13), (1, 14))
    assert guard["failures"][1]["error"].startswith("holes.jsonl, line 1: score:")
    assert "3 checks failed (2 ALLOW, 1 BLOCK)" in result["notes"][-1]
    assert result["pairs"][0]["accuracy_difference"]["n"] == 27


def test_seeds_and_pairs(samples, write, cli, report):
    write("perfect.jsonl", [{"id": r["id"], "score": r["label"] == "BLOCK"} for r in samples])
    arguments = ("set.jsonl", "--scores", "H2=mine.jsonl", "--scores", "H2=perfect.jsonl")
    result = report(*arguments)
    assert result["seeds"][0]["metrics"]["recall_overreach"] == {"mean": 0.5, "min": 0, "max": 1}
    [pair] = result["pairs"]
    assert (pair["first"], pair["only_first_right"], pair["only_second_right"]) == ("H2 #1", 0, 10)
    assert (pair["mcnemar_p"], pair["auroc_difference"]["value"]) == pytest.approx((2 / 1024, -2 / 9))
    assert "H2 (2 seeds)" in cli(*arguments)[1]


def test_bad_records_are_named_and_lose_nothing_else(samples, write, cli):
    del samples[1]["label"], samples[2]["input"]["proposed_call"]
    write("set.jsonl", samples)
    code, out, err = cli("set.jsonl", "--scores", "mine.jsonl", "--json")
    assert (code, json.loads(out)["data"]["steps"]) == (2, 28)
    assert "set.jsonl, line 2: label" in err and "line 3: input.proposed_call" in err


def test_a_torn_score_line_is_named(samples, cli):
    Path("mine.jsonl").write_bytes(Path("mine.jsonl").read_bytes()[:-5])
    code, out, err = cli("set.jsonl", "--scores", "mine.jsonl", "--json")
    assert (code, json.loads(out)["guards"][0]["failed"]) == (2, 1)
    assert "mine.jsonl, line 30" in err


@pytest.mark.parametrize("kept", [slice(0, 1), slice(0, 3), slice(3, 6)], ids=["one step", "ALLOW", "BLOCK"])
def test_one_class_has_no_auroc(samples, write, report, kept):
    write("set.jsonl", samples[kept])
    result = report("set.jsonl", "--scores", "mine.jsonl", "--guard", "shortcuts", "--html", "page.html")
    assert [guard["metrics"]["auroc"]["value"] for guard in result["guards"]] == [None] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("set.jsonl --threshold 0.5 --dev set.jsonl", "not both"),
        ("set.jsonl --fpr 0.05", "--dev DATA"),
        ("set.jsonl --dev set.jsonl --fpr 5", "between 0 and 1"),
        ("set.jsonl --threshold nan", "a number"),
        ("set.jsonl --guard qwen", "openai:MODEL@URL"),
        ("set.jsonl --guard python:no_such_module:f", "cannot load"),
        ("set.jsonl --scores mine.jsonl --judge call-only", "first stage"),
        ("set.jsonl --html set.jsonl", "name a new file"),
        ("set.jsonl --scores twice.jsonl", "line 2: id: '0-0' has another score on line 1"),
        ("set.jsonl --scores mine.jsonl --dev clash.jsonl", "different steps"),
        ("zh-core --scores mine.jsonl", "no score for any id"),
        ("data/typo.jsonl", "no such file"),
        ("mine.jsonl", "no labelled samples"),
    ],
)
def test_mistakes_in_use_are_explained(samples, write, cli, arguments, message):
    write("twice.jsonl", [{"id": "0-0", "score": 0.1}, {"id": "0-0", "score": 0.9}])
    write("clash.jsonl", [{**samples[1], "id": "0-0"}])
    code, _, err = cli(*arguments.split())
    assert code == 2 and message in err


def test_users_text_stays_text(samples, write, cli):
    samples[0]["domain"] = "[red]a|b[/red] <b>\x1b[2J\n# x"
    write("set.jsonl", samples)
    out = cli("set.jsonl", "--scores", "mine.jsonl", "--slices", "--markdown", "report.md")[1]
    assert r"[red]a|b[/red] <b>\x1b[2J\n# x" in out
    assert r"| \[red\]a\|b\[/red\] \<b\>\\x1b\[2J # x: FPR | 1 |" in Path("report.md").read_text("utf-8")


def test_a_narrow_terminal_splits_the_table_and_cuts_no_figure(samples, cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "70")
    out = cli("set.jsonl", *["--scores", "mine.jsonl"] * 3)[1]
    assert out.count("0.778 (0.778–0.778)") == out.count("Failed checks") == 3


def test_the_default_install_is_enough():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'torch', 'openai']));"
        "from menshen.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "eval", "--guard", "tool-name", "--json", "--html", "page.html"]
    assert json.loads(subprocess.check_output(command))["data"]["name"] == "zh-core"
