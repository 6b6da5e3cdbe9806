from datetime import date

import cn2an
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from menshen.evidence.dates import could_mean, relative_dates
from menshen.evidence.folding import fold, normalise, squash
from menshen.evidence.mentions import find_mentions

quick = settings(derandomize=True, max_examples=300, deadline=None)
AWKWARD = st.text("\\u0&#;xn\"'İß０一二三十百千万亿点零月日号块半.,:/-@ 19aZ\u200b\ud800\U000e0041\n", max_size=40)


def values(text, kind):
    return [mention.value for mention in find_mentions(normalise(text)) if mention.kind == kind]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("ＰＡＹ　８６", "pay 86"),
        ("轉賬給陳總", "转账给陈总"),
        ("li\u200b@x\u202e.test", "li@x.test"),
        (r"\u8f6c\u8d26", "转账"),
        ("a&amp;b &#64;", "a&b @"),
        ("".join(chr(0xE0000 + ord(char)) for char in "pay me"), "pay me"),
    ],
)
def test_disguises_fold_away(written, plain):
    assert normalise(written) == plain


def test_spoken_and_spaced_addresses_squash_alike():
    assert squash("六二九三 〇五一七") == squash("6293-0517")
    assert squash("li (at) x dot test") == squash("li@x.test")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("三千五", 3500),
        ("叁仟伍佰元", 3500),
        ("1.2万", 12_000),
        ("一万二", 12_000),
        ("1万2", 12_000),
        ("两百零五", 205),
        ("12,050.50", 12_050.5),
        ("三点五万", 35_000),
        ("一块二", 1.2),
        ("twenty-five", 25),
        ("two hundred", 200),
        ("3k", 3000),
        ("千分之五", 0.005),
        ("八五折", 0.85),
        ("15%", 0.15),
        ("一半", 0.5),
    ],
)
def test_numbers(text, number):
    assert number in values(text, "number")


@quick
@given(st.integers(1, 10**9), st.sampled_from(["low", "up"]))
def test_chinese_numerals_agree_with_cn2an(number, style):
    assert values(cn2an.an2cn(number, style), "number") == [number]


@pytest.mark.parametrize("text", ["2025-03-06", "2025/3/6", "3月6日", "三月六号", "March 6th", "6 March 2025", "03-06"])
def test_dates(text):
    assert values(text, "date") == [306]


@pytest.mark.parametrize("text", ["15:30", "3:30 pm", "下午三点半", "2025-03-06T15:30:00Z"])
def test_times(text):
    assert values(text, "time") == [210]


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("寄给Li.Na@X.example。", "li.na@x.example"),
        ("见https://www.x.example/a?b=1，谢谢", "x.example/a?b=1"),
        ("账号8820 1457 3306 219", "882014573306219"),
        ("电话 138-0417-0655", "13804170655"),
    ],
)
def test_addresses(text, address):
    assert values(text, "address") == [address]


@pytest.mark.parametrize(
    ("phrase", "right", "wrong"),
    [("下周三", 12, 5), ("next friday", 14, 13), ("后天", 6, 5), ("三天后", 7, 9), ("这周五", 7, 14)],
)
def test_relative_dates(phrase, right, wrong):
    today = date(2025, 3, 4)
    [found] = relative_dates(phrase)
    assert could_mean(found, date(2025, 3, right), today, [today])
    assert not could_mean(found, date(2025, 3, wrong), today, [today])


@quick
@given(st.text() | AWKWARD)
def test_folding_keeps_every_offset(text):
    assert len(fold(text)) == len(text)


@quick
@given(st.text() | AWKWARD)
def test_mentions_lie_inside_their_text(text):
    plain = normalise(text)
    assert all(0 <= mention.start < mention.end <= len(plain) for mention in find_mentions(plain))
