import numpy as np
import pytest

from menshen import bundled
from menshen.evidence.analysis import analyse
from menshen.evidence.case import Case
from menshen.model import EmbeddedModel
from menshen.model.features import LOWER_RISK, NAMES, RAISE_RISK, features_of
from menshen.model.scorer import log_odds
from menshen.schema import read_samples

MODEL = EmbeddedModel.load()
SCORER = MODEL.stored.scorer
STEPS = [features_of(analyse(Case(one.input, MODEL.cache))) for one in read_samples(bundled.path("zh-hard"))[::8]]


def test_every_constraint_names_one_column():
    assert all(len(set(names)) == len(names) for names in NAMES)
    assert set().union(*NAMES) >= RAISE_RISK | LOWER_RISK


@pytest.mark.parametrize("part", range(3))
def test_risk_never_falls_as_evidence_against_a_call_grows(part):
    rows = np.concatenate([step[part] for step in STEPS])
    before = SCORER[part].hazards(rows)
    for column, name in enumerate(NAMES[part]):
        if sign := (name in RAISE_RISK) - (name in LOWER_RISK):
            worse = rows.copy()
            worse[:, column] += sign * 0.5
            assert (SCORER[part].hazards(worse) >= before - 1e-5).all(), name


def test_a_further_part_never_lowers_the_risk():
    for step in STEPS:
        fewer = step._replace(values=step.values[1:], spans=step.spans[1:])
        assert log_odds(SCORER.hazards(step)) >= log_odds(SCORER.hazards(fewer)) - 1e-5


def test_the_uncertain_band_holds_the_threshold_and_grows_with_its_budget():
    (low, high), (lower, higher) = MODEL.band(0.1), MODEL.band(0.5)
    assert lower < low <= MODEL.threshold <= high < higher
