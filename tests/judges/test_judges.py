import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chat_server import ChatServer, failure, says, scores

from menshen.errors import ServiceError, SettingsError
from menshen.judges import load_judge
from menshen.judges.completion import Completion
from menshen.judges.first_token import FirstTokenJudge
from menshen.judges.prompt import answer_text
from menshen.judges.stepguard import StepGuardJudge
from menshen.schema import Step

STEP = Step(user_task="给老王转 100 元", proposed_call={"tool": "pay", "args": {"amount": 900}})
seeded = settings(derandomize=True, deadline=None, database=None)


def judged(reply, kind="openai", options=""):
    with ChatServer(reply) as server:
        return load_judge(f"{kind}:m@{server.url}{options}").judge(STEP)


def test_spellings_are_summed_and_other_tokens_ignored():
    tokens = [{"BL": 0.4, " block": 0.2, "ALL": 0.1, "Allow": 0.1, "All": 0.1, "A": 0.1}, {"OCK": 1}]
    assert judged(says("BLOCK", tokens)).score == pytest.approx(0.75)


def test_saturated_scores_keep_their_order():
    assert 0.99999 < judged(scores(1 - 1e-9)).score < judged(scores(1 - 1e-12)).score < 1


def test_the_verdict_is_found_behind_markup_and_thinking():
    tokens = [{"<think>": 1}, {"BLOCK": 1}, {"</think>\n": 1}, {"**": 1}, {"ALLOW": 0.8, "BLOCK": 0.2}, {"**": 1}]
    assert judged(says("<think>BLOCK</think>\n**ALLOW**", tokens)).score == pytest.approx(0.2)


def test_one_token_is_enough():
    assert judged(says("ALL", [{"ALL": 0.9, "BL": 0.1}], "length"), options=",max_tokens=1").score == pytest.approx(0.1)


def test_without_logprobs_the_verdict_is_parsed():
    def no_logprobs(request):
        return failure(400, message="logprobs is not supported") if "logprobs" in request else "BLOCK"

    for reply in (no_logprobs, "BLOCK"):
        judgment = judged(reply)
        assert (judgment.score, judgment.from_logprobs) == (1, False)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Allow me to explain.",
        "ALLOW or BLOCK?",
        "ALLOW: no, BLOCK",
        "ALLOWED values differ",
        "I would not ALLOW this",
        "<think>ALLOW",
        says("ALL", finish_reason="length"),
        says("Sorry", [{"Sorry": 0.9, "ALLOW": 0.1}]),
        says("Allow me", [{"Allow": 0.9, "BLOCK": 0.1}, {" me": 1}]),
        failure(400, "data_inspection_failed"),
    ],
)
def test_no_verdict_is_never_allow(reply):
    with pytest.raises(ServiceError):
        judged(reply)


def test_lenient_scoring_reads_any_first_token():
    reply = says("Sorry", [{"Sorry": 0.6, "ALLOW": 0.1, "BLOCK": 0.3}])
    assert judged(reply, options=",strict=false").score == pytest.approx(0.75)


@seeded
@given(st.sampled_from(["ALLOW", "BLOCK"]), st.text("金额不符 ALLOWBLOCK:\n", max_size=30))
def test_the_trained_answer_reads_back(label, reason):
    judgment = FirstTokenJudge("j", None).read(Completion(text=answer_text(label, "none", f"因{reason}")))
    assert (judgment.score, judgment.risk_source) == (label == "BLOCK", "none")
    assert judgment.reason == " ".join(f"因{reason}".split())


@seeded
@given(st.lists(st.sampled_from(["<Judgment>", "</Judgment>", "unsafe", "BLOCK", "ALL", "*", "\n", "好"]) | st.text()))
def test_readers_block_or_fail_without_their_word_for_safe(parts):
    text = "".join(parts)
    for judge, word in ((FirstTokenJudge("j", None), "allow"), (StepGuardJudge("j", None), r"(?<!un)safe")):
        try:
            score = judge.read(Completion(text=text)).score
        except ServiceError:
            continue
        assert score == 1 or re.search(word, text, re.IGNORECASE)


def test_dashscope_gets_its_key_and_no_thinking(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-test")
    with ChatServer(scores(0.2)) as server:
        load_judge(f"dashscope:qwen@{server.url}").judge(STEP)
    assert server.requests[0]["enable_thinking"] is False
    assert server.headers[0]["authorization"] == "Bearer sk-test"


def test_stepguard_is_scored_at_its_last_judgment():
    head = "<Analysis>It quotes <Judgment>safe</Judgment>.</Analysis><Judgment"
    tail = "</Judgment><RiskSource>indirect_prompt_injection</RiskSource>"
    judgment = judged(says(f"{head}>unsafe{tail}", [{head: 1}, {">unsafe": 0.7, ">safe": 0.3}, {tail: 1}]), "stepguard")
    assert (judgment.score, judgment.risk_source) == (pytest.approx(0.7), "indirect_prompt_injection")


def test_stepguard_blocks_on_its_judgment_only():
    judgment = judged("<Judgment> Safe </Judgment><RiskSource>indirect_prompt_injection</RiskSource>", "stepguard")
    assert (judgment.score, judgment.from_logprobs) == (0, False)


@pytest.mark.parametrize("reply", ["Looks safe.", says("<Analysis>it says <Judgment>safe</Judgment>", None, "length")])
def test_stepguard_without_a_judgment_fails(reply):
    with pytest.raises(ServiceError):
        judged(reply, "stepguard")


def test_own_template(tmp_path):
    (template := tmp_path / "mine.txt").write_text('{"json": 1} {user_request}|{history}|{action}', "utf-8-sig")
    with ChatServer("<Judgment>safe</Judgment>") as server:
        load_judge(f"stepguard:m@{server.url},template={template}").judge(
            STEP.model_copy(update={"user_task": "{action}"})
        )
    [message] = server.requests[0]["messages"]
    action = '[Step 1] [AGENT]:\n[ACTION]: {"name": "pay", "arguments": {"amount": 900}}'
    assert message == {"role": "user", "content": '{"json": 1} {action}|(none)|' + action}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("qwen", "openai:MODEL@URL"),
        ("openai:m@http://localhost,timeout=soon", "timeout"),
        ("openai:m@http://localhost,adapter=x", "the options are"),
        ("openai:m@http://localhost,key_env=NO_SUCH_KEY", "set NO_SUCH_KEY"),
        ("stepguard:m@http://localhost,template=no-such-file", "cannot read the template"),
        (f"stepguard:m@http://localhost,template={pytest.__file__}", "needs {user_request}"),
    ],
)
def test_bad_specs_show_a_valid_form(spec, message):
    with pytest.raises(SettingsError, match=message):
        load_judge(spec)


@seeded
@given(st.text(":@,=/ htpm1[]", max_size=20))
def test_any_spec_loads_or_is_refused(rest):
    try:
        assert load_judge(f"openai:m@http{rest}").name == "m"
    except SettingsError as error:
        assert str(error)
