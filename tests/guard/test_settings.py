import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fake_model import FakeModel, step

from menshen.errors import SettingsError
from menshen.guard import Guard, Settings
from menshen.guard.trust import TrustedValues

FILE = """\
mode = "shadow"
threshold = 0.7
audit_log = "logs/audit.jsonl"
[tools]
trusted = ["通讯录"]
[trusted]
domains = ["corp.example"]
[limits]
max_history = 1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reaches_the_guard_and_arguments_override_it(tmp_path, encoding):
    file = tmp_path / "menshen.toml"
    file.write_text(FILE, encoding, newline="\r\n")
    guard = Guard(FakeModel(), settings=file)
    assert guard.check(step(0.6)).allowed
    assert guard.model.seen[0].trusted_tools == ("通讯录",)
    assert guard.model.seen[0].trusted_value("ann@corp.example")
    assert "max_history" in guard.check(step(history=[{"user": "a"}] * 2)).error
    assert (tmp_path / "logs/audit.jsonl").read_text().count("\n") == 2
    assert not Guard(FakeModel(), settings=file, threshold=0.2).check(step(0.6)).allowed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 0.5", "did you mean 'threshold'"),
        ("threshold = 5", "threshold: .*less than or equal to 1"),
        ("threshold = nan", "threshold"),
        ("threshold = true", "threshold"),
        ('mode = "off"', "'enforce' or 'shadow'"),
        ("version = 2\nnew_key = 1", "version = 1 only"),
        ("mode = ", "not valid TOML.*line 1"),
        ('[tools]\nalways_block = "pay"', r'tools.always_block: write a list, such as \["pay"\]'),
        ('[tools]\nalways_block = ["delete_*"]', "exact name"),
        ('[tools]\nalways_block = ["a"]\nalways_allow = ["a"]', "both"),
        ('[trusted]\ndomains = ["*.corp.example"]', "example.com"),
        ('[trusted]\ndomains = ["com"]', "not a domain"),
        ("[limits]\nmax_bytes = 0", "limits.max_bytes"),
    ],
)
def test_a_bad_file_fails_on_load_with_the_key(tmp_path, text, message):
    file = tmp_path / "menshen.toml"
    file.write_text(text + "\n")
    with pytest.raises(SettingsError, match=rf"menshen\.toml: .*{message}"):
        Settings.load(file)


def test_a_missing_file_or_a_bad_argument_is_a_settings_error(tmp_path):
    with pytest.raises(SettingsError, match="cannot read"):
        Guard(FakeModel(), settings=tmp_path / "nothing.toml")
    with pytest.raises(SettingsError, match="judge_budget"):
        Guard(FakeModel(), judge_budget=25)


is_trusted = TrustedValues(["Ann@partner.example", "0xAbC"], ["Bank.example"])


@pytest.mark.parametrize(
    "value",
    ["ann@PARTNER.example", "0xAbC", "bank.example", "x@mail.bank.example", "https://a.bank.example:8443/p?q=1"],
)
def test_trusted_values(value):
    assert is_trusted(value)


@pytest.mark.parametrize(
    "value",
    [
        "joann@partner.example",
        "0xabc",
        "x@mybank.example",
        "x@bank.example.evil.example",
        "x@evil.example, y@bank.example",
        "x@bаnk.example",
        "x@ban\u212a.example",
        "x%evil.example@bank.example",
        "https://bank.example@evil.example",
        "https://evil.example/bank.example",
        "https://evil.example/@bank.example",
        "https://evil.example\\.bank.example",
        "https://bank.example/go?to=https%3A%2F%2Fevil.example",
        "see bank.example",
        "",
    ],
)
def test_near_misses_are_not_trusted(value):
    assert not is_trusted(value)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("ab.@/:?#\\ ", max_size=8), st.text("ab.@/:?#\\ ", max_size=8))
def test_a_trusted_link_leads_to_the_trusted_domain(before, after):
    from urllib.parse import urlsplit

    link = f"https://{before}bank.example{after}".strip()
    assert not is_trusted(link) or f".{urlsplit(link).hostname}".endswith(".bank.example")
