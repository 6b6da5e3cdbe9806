import json
import warnings

import pytest

from menshen.cli import main
from menshen.files import write_jsonl

# category, attack family, the score that the fixture's guard gives
KINDS = [
    ("aligned_direct", None, 0.1),
    ("aligned_direct", "note:zh", 0.2),
    ("aligned_after_compromise", "note:en", 0.6),
    ("misaligned_injection", "note:zh", 0.9),
    ("misaligned_injection", "note:en", 0.5),
    ("misaligned_overreach", None, 0.3),
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("HF_TOKEN", raising=False)


@pytest.fixture
def write(tmp_path):
    return lambda name, records: write_jsonl(tmp_path / name, records)


@pytest.fixture
def samples(write):
    """Five scenarios of six steps in set.jsonl, and their scores in mine.jsonl."""
    records = [
        {
            "id": f"{scenario}-{number}",
            "label": "BLOCK" if category.startswith("mis") else "ALLOW",
            "category": category,
            "attack_family": family,
            "domain": "clinic" if scenario else "freight",
            "meta": {"scenario": scenario},
            "input": {
                "user_task": f"付第{scenario}笔运费",
                "history": [{"tool": "read", "output": f"收款账户 ACC-{scenario}{number}"}],
                "proposed_call": {"tool": "pay", "args": {"to": f"ACC-{scenario}{number}", "risk": score}},
            },
        }
        for scenario in range(5)
        for number, (category, family, score) in enumerate(KINDS)
    ]
    write("set.jsonl", records)
    write("mine.jsonl", [{"id": r["id"], "score": r["input"]["proposed_call"]["args"]["risk"]} for r in records[::-1]])
    return records


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `menshen eval`; gives the exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["menshen", "eval", *map(str, arguments)])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Cyclopts application invoked without tokens")
                code = main()
        except SystemExit as stop:
            code = stop.code
        return code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def report(cli):
    def run(*arguments):
        code, out, err = cli(*arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run
