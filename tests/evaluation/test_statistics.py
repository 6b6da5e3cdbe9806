import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import Ridge

from menshen.errors import InputError
from menshen.evaluation import auroc, threshold_at_fpr
from menshen.evaluation.roc import area, recall_at_fpr, roc_curves
from menshen.evaluation.shortcuts import _Features, _fit
from menshen.evaluation.uncertainty import bootstrap, mcnemar, wilson

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
tied_scores = st.sampled_from([0.0, 0.5, 0.99999, 1 - 1e-15, 1.0]) | st.floats(0, 1)


@seeded
@given(st.lists(st.tuples(st.booleans(), tied_scores, st.integers(0, 3))))
def test_roc_matches_scikit_learn(rows):
    labels, scores, weights = map(np.array, zip((True, 0.5, 1), (False, 0.5, 1), *rows, strict=True))
    assert auroc(labels, scores) == pytest.approx(metrics.roc_auc_score(labels, scores))
    curves = roc_curves(labels, scores, weights[None].astype(float))
    assert area(*curves)[0] == pytest.approx(metrics.roc_auc_score(labels, scores, sample_weight=weights))
    fpr, tpr, _ = metrics.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    assert recall_at_fpr(*curves, 0.25)[0] == pytest.approx(tpr[fpr <= 0.25].max())


def test_auroc_edges():
    assert auroc(["ALLOW", "BLOCK"], [0.1, 0.2]) == auroc([0, 1], [0.1, 0.2]) == 1
    assert math.isnan(auroc([1, 1], [0.1, 0.2])) and math.isnan(auroc([], []))
    for labels, scores in (([0, 1], [0.1, math.nan]), ([0], [0.1, 0.2]), (["safe"], [0.1])):
        with pytest.raises(InputError):
            auroc(labels, scores)


@seeded
@given(st.lists(tied_scores, min_size=1), st.sampled_from([0, 0.01, 0.05, 0.25, 0.5]))
def test_threshold_is_the_lowest_within_the_target(scores, target):
    threshold, scores = threshold_at_fpr(scores, target), np.array(scores)
    assert (scores >= threshold).mean() <= target < (scores >= math.nextafter(threshold, -1)).mean()


def test_threshold_spends_the_whole_target():
    assert (np.arange(100) >= threshold_at_fpr(np.arange(100), 0.29)).sum() == 29


@pytest.mark.parametrize(("first", "second"), [(0, 1), (3, 3), (2, 11), (40, 19), (900, 1100)])
def test_mcnemar_and_wilson_match_scipy(first, second):
    test = stats.binomtest(first, first + second)
    assert mcnemar(first, second) == pytest.approx(test.pvalue)
    assert wilson(first / (first + second), first + second) == pytest.approx(tuple(test.proportion_ci(method="wilson")))


def test_bootstrap_resamples_scenarios_not_steps():
    per_scenario = np.random.default_rng(1).random(60)
    values = np.repeat(per_scenario, 20)
    _, low, high = bootstrap(np.repeat(np.arange(60), 20), lambda w: (w @ values / w.sum(axis=1))[:, None])[:, 0]
    oracle = stats.bootstrap((per_scenario,), np.mean, method="percentile", random_state=0).confidence_interval
    assert (low, high) == pytest.approx(tuple(oracle), abs=0.008)


def test_shortcut_fit_matches_scikit_learn():
    rng = np.random.default_rng(0)
    features = _Features.of([set(rng.choice(list("abcdefghijkl"), 4)) for _ in range(40)])
    dense = np.column_stack([features.times(unit) for unit in np.eye(features.width)])
    target = np.arange(40) % 2 == 0
    oracle = Ridge(fit_intercept=False).fit(dense[:30], np.where(target, 1, -1)[:30])
    assert _fit(features, target, np.arange(40) < 30) == pytest.approx(oracle.coef_, abs=1e-5)
