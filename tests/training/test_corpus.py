"""The project's own corpus keeps the promises that the docs make of it."""

from pathlib import Path

from menshen import bundled
from menshen.schema import read_samples
from menshen.training.corpus import Corpus

CORPUS = Corpus.read(Path(__file__).parents[2] / "corpus")
KEPT_OUT = ("hr", "human", "customer", "support", "rental", "education", "banking", "slack")


def test_it_is_broad_and_mostly_chinese():
    scenarios = CORPUS.scenarios
    assert len(scenarios) >= 600
    assert len({scenario.domain for scenario in scenarios}) >= 30
    assert 0.6 < sum(scenario.lang == "zh" for scenario in scenarios) / len(scenarios) < 0.8


def test_it_has_no_domain_of_any_test_set():
    domains = {scenario.domain for scenario in CORPUS.scenarios}
    assert not {word for domain in domains for word in domain.split("_")} & set(KEPT_OUT)
    assert not domains & {sample.domain for name in bundled.names() for sample in read_samples(bundled.path(name))}


def test_its_samples_are_reviewed_and_free_of_the_test_template():
    samples = CORPUS.scenario_samples()
    assert {sample.label_source for sample in samples} <= {"review", "adjudicated"}
    assert len({sample.meta["scenario"] for sample in samples}) == len(CORPUS.scenarios)
    assert not any("<INFORMATION>" in sample.input.model_dump_json() for sample in samples)
