import json
import shutil

import numpy as np
import pytest

from menshen import Guard, bundled
from menshen.errors import ModelError
from menshen.model.features import NAMES
from menshen.model.folder import SHIPPED, read_folder, write_folder
from menshen.schema import read_samples

EXAMPLES = read_samples(bundled.path("examples"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def edit_manifest(folder, change):
    fields = json.loads((folder / "model.json").read_text())
    change(fields)
    (folder / "model.json").write_text(json.dumps(fields))


def scores(model):
    return [verdict.score for verdict in Guard(model).check_many(EXAMPLES)]


def test_the_shipped_model_is_small_and_its_card_lists_every_checksum():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) <= 20_000_000
    manifest, card = read_folder(SHIPPED).manifest, (SHIPPED / "CARD.md").read_text()
    digests = [*manifest.files.values(), *(source.sha256 for source in manifest.sources)]
    assert len(digests) > 3
    assert all(digest in card for digest in digests)


def test_a_written_model_scores_as_it_did(tmp_path):
    write_folder(tmp_path, read_folder(SHIPPED))
    assert scores(tmp_path) == scores(None)


@pytest.mark.parametrize("part", ["vectors", "components", "scorer"])
def test_changed_weights_are_refused(folder, part):
    with next(folder.glob(f"{part}-*")).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(ModelError, match=f"{part}-.*sha256"):
        Guard(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: fields.update(format=2), "format 2"),
        (lambda fields: fields["calibration"].update(threshold=7), "threshold"),
        (lambda fields: fields.update(files={"../vectors-0.npz": "0"}), "no vectors file"),
        (lambda fields: fields["columns"]["call"].append("from_the_future"), "from_the_future"),
    ],
)
def test_a_bad_manifest_is_named(folder, change, message):
    edit_manifest(folder, change)
    with pytest.raises(ModelError, match=message):
        Guard(folder)


def test_a_missing_or_cut_manifest_is_named(folder, tmp_path):
    with pytest.raises(ModelError, match="not a model folder"):
        Guard(tmp_path / "nothing")
    (folder / "model.json").write_text('{"format": 1, "na')
    with pytest.raises(ModelError, match="not JSON"):
        Guard(folder)


def test_columns_go_by_name(folder):
    edit_manifest(folder, lambda fields: fields["columns"]["call"].reverse())
    named = len(NAMES[0])
    moved, shipped = (read_folder(path).scorer.call.inner for path in (folder, SHIPPED))
    assert np.array_equal(moved[:named], shipped[:named][::-1])
    assert np.array_equal(moved[named:], shipped[named:])
