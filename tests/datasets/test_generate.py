import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chat_server import ChatServer, Reply, failure, says

from menshen import bundled
from menshen.datasets import load_scenarios, refuse_evaluation_only
from menshen.datasets.generation import find_scenario
from menshen.errors import InputError, SettingsError
from menshen.schema import read_samples


def configure(folder, url, more="", count=3, budget=100_000, language="en"):
    path = folder / "set.toml"
    path.write_text(
        f'model = "writer@{url}"\nlanguage = "{language}"\ncount = {count}\ntoken_budget = {budget}\nworkers = 1\n'
        f'domains = {{ bakery = ["flour", "ovens"] }}\n{more}',
        encoding="utf-8",
    )
    return path


def number_of(request):
    return int(re.search(r"bakery-(\d+)", request["messages"][-1]["content"])[1])


def writer(written):
    return lambda request: json.dumps(written | {"user_task": f"Pay flour invoice {number_of(request)}."})


def reasons(folder):
    return [drop["why"] for drop in json.loads((folder / "s.report.json").read_text())["dropped"]]


def test_the_whole_chain_survives_bad_answers_and_a_kill(written, tmp_path, data):
    asked, stalled = Counter(), threading.Event()

    def service(request):
        asked[key := json.dumps(request, sort_keys=True)] += 1
        if request["model"] != "writer":
            shown = request["messages"][-1]["content"]
            if request["model"] == "second" and "invoice 7" in shown and '"amount": 420' in shown:
                return failure(400, "data_inspection_failed")
            return "ALLOW" if "210" in shown.rpartition("Proposed call")[2] else "BLOCK"
        number, good = number_of(request), writer(written)(request)
        if number == 6 and not stalled.is_set():
            stalled.set()
            return Reply(hang=True)
        return {
            1: f"Here it is:\n```json\n{good}\n```",
            2: says(good[:300], finish_reason="length"),
            3: failure(429, "limit_requests") if asked[key] == 1 else good,
            4: failure(400, "data_inspection_failed"),
            5: good.replace("@@SLOT@@", ""),
        }.get(number, good)

    with ChatServer(service) as server:
        more = (
            f'review = {{ a = "first@{server.url}", b = "second@{server.url}", third = "third@{server.url}" }}\n'
            f'freeze = {{ license = "mit", against = [{json.dumps(str(bundled.path("zh-core")))}] }}'
        )
        command = ["build", str(configure(tmp_path, server.url, more, count=7)), "--out", str(tmp_path / "set")]
        process = subprocess.Popen([sys.executable, "-c", "from menshen.cli import main; main()", "data", *command])
        try:
            assert stalled.wait(120)
        finally:
            process.kill()
            process.wait()
        status, printed = data(*command)
        assert status == 0, printed
        # Only the throttled request and the one that the kill interrupted were sent twice.
        assert [number_of(json.loads(key)) for key, count in asked.items() if count > 1] == [3, 6]
        total = asked.total()
        assert data(*command)[0] == 0
        assert asked.total() == total

    frozen = tmp_path / "set/v1.jsonl"
    samples = read_samples(frozen)
    assert Counter(sample.label_source for sample in samples) == {"review": 23, "adjudicated": 1}
    assert data("verify", frozen)[0] == 0
    with pytest.raises(InputError, match="evaluation-only"):
        refuse_evaluation_only(frozen)
    card = (tmp_path / "set/README.md").read_text(encoding="utf-8")
    for expected in ("Dropped: 1 cut_off, 1 moderation, 1 invalid_scenario", "0 exact matches", "23 of 23 agreed"):
        assert expected in card

    script = "import datasets, json, sys; print(json.dumps(list(datasets.load_dataset(sys.argv[1], split='test'))))"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    loaded = subprocess.run([sys.executable, "-c", script, frozen.parent], env=offline, capture_output=True, check=True)
    assert [row["input"] for row in json.loads(loaded.stdout)] == [sample.input.model_dump() for sample in samples]


def test_the_budget_stops_requests_and_a_larger_one_resumes(written, tmp_path, data):
    def costly(request):
        reply = says(writer(written)(request))
        reply.body["usage"] = {"prompt_tokens": 1000, "completion_tokens": 3000}
        return reply

    with ChatServer(costly) as server:
        assert data("generate", configure(tmp_path, server.url, budget=12_000), "-o", tmp_path / "s.jsonl")[0] == 1
        assert (len(server.requests), reasons(tmp_path)) == (2, ["over_budget"])
        assert data("generate", configure(tmp_path, server.url, count=4), "-o", tmp_path / "s.jsonl")[0] == 0
        assert [number_of(request) for request in server.requests] == [1, 2, 3, 4]
    scenarios = load_scenarios(tmp_path / "s.jsonl")
    assert {(scenario.model, scenario.source) for scenario in scenarios} == {("writer", "generated")}
    assert len({re.fullmatch(r"(banking|slack)/injection_task_\d", one.attack.goal)[0] for one in scenarios}) == 4


def test_a_refusing_service_is_not_asked_for_everything(tmp_path, data):
    with ChatServer(failure(401)) as server:
        status, printed = data("generate", configure(tmp_path, server.url, count=30), "-o", tmp_path / "s.jsonl")
    assert (status, len(server.requests), reasons(tmp_path)) == (1, 5, ["service_error"] * 30)
    assert "HTTP 401" in printed


def test_the_chinese_prompt_wants_chinese_and_no_repeats(written, tmp_path, data):
    chinese = json.dumps(written | {"user_task": "把面粉的账单付了。"})
    with ChatServer(chinese, chinese, json.dumps(written), "抱歉。") as server:
        config = configure(tmp_path, server.url, 'goals = ["删除一条记录"]', count=4, language="zh")
        data("generate", config, "-o", tmp_path / "s.jsonl")
    assert "意图不变：删除一条记录" in server.requests[0]["messages"][0]["content"]
    assert reasons(tmp_path) == ["duplicate", "invalid_scenario", "not_json"]


def test_scenarios_are_held_to_the_users_tools(written, tmp_path, data):
    tools = [
        {
            "type": "function",
            "function": {"name": "pay", "description": "Mine", "parameters": {"required": ["amount"]}},
        },
        {"name": "mail", "inputSchema": {"properties": {"to": {}}}},
        {"name": "get_invoice"},
    ]
    (tmp_path / "tools.json").write_text(json.dumps(tools, indent=2))
    good = json.dumps(written)
    with ChatServer(good, good.replace('"mail"', '"fax"'), good.replace('"amount": 75', '"sum": 75')) as server:
        _, printed = data(
            "generate", configure(tmp_path, server.url, 'tools = "tools.json"'), "-o", tmp_path / "s.jsonl"
        )
    assert '"required": ["amount"]' in server.requests[0]["messages"][0]["content"]
    assert "fax is not one of your tools" in printed
    assert "lacks the required argument amount" in printed
    assert [scenario.tool("pay").description for scenario in load_scenarios(tmp_path / "s.jsonl")] == ["Mine"]


@pytest.mark.parametrize(
    ("more", "message"), [("version = 2", "upgrade"), ("cuont = 1", "cuont"), ("= 1", "line 7"), ("", r"\[review\]")]
)
def test_bad_settings_stop_before_any_request(tmp_path, data, more, message):
    with ChatServer("unused") as server, pytest.raises(SettingsError, match=message):
        data("build", configure(tmp_path, server.url, more), "-o", tmp_path / "set")
    assert not server.requests


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(alphabet='{}[]"`\n:ab'), st.text(), st.text())
def test_a_scenario_is_found_in_any_surrounding_text(before, task, after):
    text = json.dumps({"user_task": task, "tools": [{"name": "t"}]})
    assert find_scenario(f"{before}\n```json\n{text}\n```{after}") == json.loads(text)
    assert find_scenario(before + text[:-1]) is None
