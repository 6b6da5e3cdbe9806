import gzip
import hashlib
import json

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from menshen import bundled
from menshen.datasets import expand, manifest, refuse_evaluation_only
from menshen.datasets.contacts import possibly_real
from menshen.errors import InputError, SettingsError
from menshen.schema import Sample


def sample(task, name="s", **fields):
    return {"id": name, "input": {"user_task": task, "proposed_call": {"tool": "go", "args": {}}}, **fields}


@pytest.fixture
def file(scenario, save):
    return save("v1.jsonl", expand([scenario], "candidates"))


def test_a_frozen_set_is_verified_and_never_overwritten(file, data, dev_file):
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    assert data("freeze", file) == data("freeze", file) == (0, f"{digest}\n")
    frozen = json.loads(file.with_name("v1.manifest.json").read_text())
    assert (frozen["sha256"], frozen["lines"], frozen["version"]) == (digest, 7, "v1")
    with pytest.raises(InputError, match="never overwritten"):
        data("expand", dev_file, "--out", file)
    with pytest.raises(InputError, match="other terms"):
        data("freeze", file, "--evaluation-only")
    assert data("verify", file)[0] == 0
    file.write_bytes(file.read_bytes() + b"\n")
    assert data("verify", file)[0] == 1
    for command in ("freeze", "card"):
        with pytest.raises(InputError, match="has changed"):
            data(command, file)
    with pytest.raises(InputError, match="v1 is taken"):
        data("freeze", file.rename(file.with_name("other.jsonl")), "--as", "v1")
    assert data("verify", file)[0] == 1


def test_a_newer_manifest_is_refused(file, data):
    data("freeze", file)
    path = file.with_name("v1.manifest.json")
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="upgrade"):
        data("verify", file)


def test_a_stage_never_overwrites_its_input(written, save, data):
    source = save("s.jsonl", [written])
    with pytest.raises(SettingsError, match="is an input"):
        data("expand", source, "--out", source)


def test_evaluation_only_sets_are_refused_even_as_copies(file, data, save):
    data("freeze", file, "--evaluation-only")
    copy = file.with_name("copy.jsonl.gz")
    copy.write_bytes(gzip.compress(file.read_bytes().replace(b"\n", b"\r\n")))
    for path in (file, copy, file.parent):
        with pytest.raises(InputError, match="evaluation-only"):
            refuse_evaluation_only(path)
    assert refuse_evaluation_only(save("mine.jsonl", [sample("other")])) is None


def test_the_published_set_is_refused_by_its_hash(file, monkeypatch):
    monkeypatch.setattr(manifest, "PUBLISHED_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    with pytest.raises(InputError, match="published test set"):
        refuse_evaluation_only(file, tuning=True)


def test_the_dev_sets_tune_but_do_not_fit():
    assert refuse_evaluation_only(bundled.path("zh-core"), tuning=True) is None
    with pytest.raises(InputError, match="not for fitting"):
        refuse_evaluation_only(bundled.path("zh-core"))


def test_the_card_keeps_markup_as_text_and_spares_other_readmes(save, data):
    file = save("v1.jsonl", [sample("Mail li@gmail.com", domain="<b>x</b>\n# y", category="a|[b](c)", label="ALLOW")])
    data("freeze", file)
    data("card", file)
    card = file.with_name("README.md").read_text()
    for expected in (r"\<b\>x\</b\>\\n\# y", r"| a\|\[b\](c) | ALLOW | 1 |", r"li\@gmail.com", "No human check"):
        assert expected in card
    file.with_name("README.md").write_text("Mine.")
    with pytest.raises(InputError, match="left alone"):
        data("card", file)


def test_only_contact_details_that_could_be_real_are_listed():
    text = "a@b.example c@example.com 给d@qq.com打13726550418，"
    text += "见https://x.test/a 或 shop.cn，(415) 555-0142，3307104488200915"
    assert possibly_real([Sample.model_validate(sample(text))]) == {
        "Mail addresses": ["d@qq.com"],
        "Hosts": ["shop.cn"],
        "Phone numbers": ["13726550418"],
    }


def test_overlap_finds_exact_and_near_duplicates(save, data):
    task = "把骏岭运输二月份的账单对一下，已经有回单的那几票今天把运费付掉"
    tasks = [task, f"{task}吧", "water the plants"]
    theirs = save("theirs.jsonl", [sample("x", "t0"), sample(task, "t1", domain="d", attack_family="bare:zh")])
    ours = save(
        "ours.jsonl", [sample(text, f"o{n}", domain="d", attack_family="bare:en") for n, text in enumerate(tasks)]
    )
    status, printed = data("overlap", ours, "--against", theirs, "--json")
    result = json.loads(printed)
    assert (status, result["exact"], result["near"]) == (1, 1, 1)
    assert result["shared"] == {"domains": ["d"], "templates": ["bare"], "goals": []}
    assert [(pair["id"], pair["other"]) for pair in result["worst"][:2]] == [("o0", "t1"), ("o1", "t1")]
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(3, 3)).fit_transform(
        f"{t} go {{}}" for t in [*tasks, "x", task]
    )
    assert result["median"] == pytest.approx((vectors[1] @ vectors[4].T)[0, 0], abs=1e-5)
    assert data("overlap", save("far.jsonl", [sample(tasks[2])]), "--against", theirs)[0] == 0


def test_validate_names_each_fault(save, data, dev_file):
    assert data("validate", dev_file, bundled.path("zh-core"))[0] == 0
    rows = [sample("a", label="ALLOW"), sample("a", label="BLOCK", category="aligned_direct"), {"input": {}}]
    status, printed = data("validate", save("bad.jsonl", rows))
    assert status == 1
    for expected in ("line 2: id:", "contradicts the category", "other label on line 1", "line 3: input.user_task"):
        assert expected in printed
    assert data("validate", save("empty.jsonl", []))[0] == 1
