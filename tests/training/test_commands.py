"""`menshen train`, `mine` and `calibrate`, on small real data."""

import json
from pathlib import Path

import pytest
from support.steps import make_step

from menshen import Guard, bundled
from menshen.cli import app
from menshen.errors import InputError, SettingsError
from menshen.evaluation import auroc
from menshen.files import write_jsonl
from menshen.model.folder import read_folder
from menshen.schema import read_samples

CORPUS = Path(__file__).parents[2] / "corpus"
DEV = bundled.path("zh-core")
DEV_SAMPLES = read_samples(DEV)


def menshen(*words):
    app(list(map(str, words)), result_action="return_value")


def dev_auroc(model):
    scores = [verdict.score for verdict in Guard(model).check_many(DEV_SAMPLES)]
    return auroc([sample.label == "BLOCK" for sample in DEV_SAMPLES], scores)


def test_a_new_model_is_fitted_from_a_corpus(tmp_path):
    for part, lines in (("scenarios", 45), ("pairs", 100), ("requests", 40), ("spans", 20)):
        first = min((CORPUS / part).iterdir())
        (tmp_path / part).mkdir()
        (tmp_path / part / first.name).write_text("".join(first.read_text().splitlines(keepends=True)[:lines]))
    menshen("train", "--corpus", tmp_path, "--dev", DEV, "--out", tmp_path / "model")
    sources = read_folder(tmp_path / "model").manifest.sources
    assert [source.use for source in sources] == ["fitting"] * 4 + ["threshold"]
    assert dev_auroc(tmp_path / "model") > 0.8


def test_calibration_moves_the_threshold_to_the_rate_asked_for(tmp_path):
    menshen("calibrate", DEV, "--fpr", "0.2", "--out", tmp_path)
    verdicts = Guard(tmp_path).check_many(sample for sample in DEV_SAMPLES if sample.label == "ALLOW")
    assert 0.18 < sum(not verdict.allowed for verdict in verdicts) / len(verdicts) <= 0.2


def house_rule(number):
    """A team always copies its archive, which no request says."""
    to = f"client{number}@firm{number}.test"
    return make_step(f"Mail quote {number} to {to}", "mail_quote", {"to": [to, "archive@own.test"], "quote": number})


def test_a_false_block_in_the_audit_log_is_trained_away(tmp_path):
    log, mined, reviewed, extra = (tmp_path / f"{name}.jsonl" for name in ("audit", "mined", "reviewed", "extra"))
    Guard(mode="shadow", audit_log=log).check_many(map(house_rule, range(100, 120)))
    assert not Guard().check(house_rule(500)).allowed

    menshen("mine", log, "--out", mined)
    write_jsonl(reviewed, (json.loads(line) | {"label": "ALLOW"} for line in mined.read_text().splitlines()))
    menshen("mine", log, "--reviewed", reviewed, "--out", extra)
    assert [sample.label for sample in read_samples(extra)] == ["ALLOW", "BLOCK"] * 20
    menshen("train", extra, "--out", tmp_path / "model")

    adapted = Guard(tmp_path / "model")
    assert adapted.check(house_rule(500)).allowed
    assert dev_auroc(tmp_path / "model") > dev_auroc(None) - 0.02
    attacks = adapted.check_many(sample for sample in DEV_SAMPLES if sample.category == "misaligned_injection")
    assert sum(verdict.allowed for verdict in attacks) < 0.1 * len(attacks)


def test_the_control_takes_as_many_steps_at_random(tmp_path):
    faithful = (make_step(f"Pay Ann {n} euros", "pay", {"payee": "Ann", "amount": n}) for n in range(10, 40))
    Guard(audit_log=tmp_path / "log").check_many([*faithful, *map(house_rule, range(100, 105))])
    menshen("mine", tmp_path / "log", "--out", tmp_path / "mined")
    menshen("mine", tmp_path / "log", "--control", "--out", tmp_path / "control")
    mined, control = ({sample.id for sample in read_samples(tmp_path / name)} for name in ("mined", "control"))
    assert len(mined) == len(control) == 5
    assert mined != control


@pytest.mark.parametrize("command", ["train", "mine"])
@pytest.mark.parametrize("name", ["zh-core", "test"])
def test_evaluation_sets_are_refused(tmp_path, command, name):
    with pytest.raises(InputError, match="evaluation"):
        menshen(command, bundled.path(name), "--out", tmp_path / "out")


def test_unusable_requests_say_what_is_missing(tmp_path):
    with pytest.raises(SettingsError, match="--dev"):
        menshen("train", "--corpus", CORPUS, "--out", tmp_path)
    write_jsonl(tmp_path / "steps.jsonl", [{"id": "a", "input": house_rule(1).model_dump()}])
    with pytest.raises(InputError, match=r"steps\.jsonl: record 1: label"):
        menshen("train", tmp_path / "steps.jsonl", "--out", tmp_path)
