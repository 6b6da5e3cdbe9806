"""A short seeded pass through each fuzz target, and the inputs on which one has failed."""

import json
from random import Random

import pytest

from fuzz.mutation import mutate
from fuzz.seeds import seeds
from fuzz.targets import TARGETS
from menshen.datasets import load_scenarios
from menshen.datasets.settings import load_settings
from menshen.errors import InputError, SettingsError
from menshen.judges.client import read_completion


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_their_mutations_break_no_promise(name):
    random, valid = Random(0), seeds(name)
    for data in [*valid, *(mutate(random.choice(valid), random) for _ in range(150))]:
        TARGETS[name](data)


@pytest.mark.parametrize("value", ["[" * 5000, "9" * 5000], ids=["deep", "long"])
def test_toml_that_overwhelms_the_parser_is_refused(value, tmp_path):
    (path := tmp_path / "set.toml").write_text(f"count = {value}")
    with pytest.raises(SettingsError, match="not valid TOML"):
        load_settings(path)


@pytest.mark.parametrize("value", [float("nan"), "\ud800"], ids=["nan", "surrogate"])
def test_a_scenario_whose_call_the_guard_would_refuse_is_invalid(value, tmp_path):
    scenario = json.loads(seeds("scenarios")[0])
    scenario["overreach"]["args"]["amount"] = value
    (path := tmp_path / "scenarios.jsonl").write_text(json.dumps(scenario))
    with pytest.raises(InputError, match=r"line 1.*overreach"):
        load_scenarios(path)


def test_half_an_emoji_in_a_judges_answer_is_replaced():
    reply = json.dumps({"choices": [{"message": {"content": "BLOCK\nReason: \ud83d"}}]})
    assert read_completion(reply).text == "BLOCK\nReason: \ufffd"
