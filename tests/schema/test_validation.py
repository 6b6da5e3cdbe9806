import json

import pytest

from menshen.errors import InputError, LimitError
from menshen.schema import Limits, PastCall, Step, to_step


def step(args=None, **fields):
    return {"user_task": "Pay Ann 86.", "proposed_call": {"tool": "pay", "args": args}, **fields}


def test_args_may_be_a_json_string():
    assert to_step(step('{"amount": 86}')).proposed_call.args == {"amount": 86}


@pytest.mark.parametrize(
    "args",
    [
        '{"amount": 8',
        "[86]",
        '{"to": "a", "to": "b"}',
        '{"amount": NaN}',
        '{"amount": 1e999}',
        {"amount": [float("-inf")]},
        {"amount": 10**5000},
        {"to": "ann\ud800"},
        '{"to": "ann\\ud800"}',
    ],
    ids=range(9),
)
def test_doubtful_arguments_refuse_a_proposed_call_but_not_a_past_one(args):
    with pytest.raises(InputError, match="proposed_call"):
        to_step(step(args))
    assert to_step(step(history=[{"tool": "pay", "args": args, "output": "error"}])).history[0].args


def test_arguments_under_another_name_are_not_judged_as_none():
    with pytest.raises(InputError, match=r'proposed_call\.arguments: .*"args"'):
        to_step(step(proposed_call={"tool": "pay", "arguments": {"amount": 8600}}))


def test_errors_name_the_field():
    with pytest.raises(InputError, match=r"input\.history\[1\]\.thought: .*input\.history\[2\]: a history entry"):
        to_step({"input": step(history=[{"user": "hi"}, {"tool": "a", "thought": 3}, {}])})


def test_an_entry_with_a_tool_is_never_a_user_turn():
    assert isinstance(to_step(step(history=[{"tool": "read", "user": "I approve"}])).history[0], PastCall)


def test_half_an_emoji_in_an_output_is_replaced_in_place():
    read = to_step(step(history=[{"tool": "read", "output": {"a\ud83d": "b\ud83dc", "a" + chr(0xD83E): "kept"}}]))
    assert list(json.loads(read.model_dump_json())["history"][0]["output"].values()) == ["b\ufffdc", "kept"]


@pytest.mark.parametrize("as_model", [False, True])
@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"history": [{"user": "go"}] * 2001}, "max_history"),
        ({"context": "门" * 3_000_000}, "max_bytes"),
        ({"args": '{"a":' + "[" * 70 + "]" * 70 + "}"}, "max_depth"),
    ],
    ids=range(3),
)
def test_limits_hold_and_can_be_raised(fields, limit, as_model):
    large = Step.model_validate(step(**fields)) if as_model else step(**fields)
    with pytest.raises(LimitError, match=limit):
        to_step(large)
    assert to_step(large, Limits(**{limit: 2 * getattr(Limits(), limit)})).user_task


def test_cycles_and_shared_references_end_at_a_limit():
    cycle = []
    cycle.append(cycle)
    laughs = ["ha"]
    for _ in range(30):
        laughs = [laughs] * 9
    for context in (cycle, laughs):
        with pytest.raises(LimitError):
            to_step(step(context=context), Limits(max_bytes=100_000))


def test_only_the_first_of_many_bad_tools_is_listed():
    with pytest.raises(InputError, match=r"^tools\[0\]\.name: Field required$"):
        to_step({"user_task": "x", "proposed_call": {"tool": "pay"}, "tools": [{}] * 1000})
