"""What `menshen` says to someone who asks for help or mistypes a flag."""

import pytest

from menshen.cli import app
from menshen.errors import SettingsError


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")

    def show(command):
        app.help_print(command.split())
        return " ".join(capsys.readouterr().out.split())

    return show


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("check", "1 when some are blocked"),
        ("check", "openai:MODEL@URL"),
        ("eval", "Exits 2"),
        ("eval", "zh-hard"),
        ("agentdojo", "Exits 2"),
        ("serve", "bearer token"),
        ("data validate", "a folder of scenarios"),
        ("data verify", "manifest beside them"),
        ("data review status", "The file under review"),
    ],
)
def test_a_commands_help_says_what_a_new_user_needs(help_of, command, expected):
    assert expected in help_of(command)


def test_the_list_of_commands_keeps_to_one_sentence_each(help_of):
    shown = help_of("")
    assert "Judge steps, samples or an audit log." in shown
    assert "Exits" not in shown


@pytest.mark.parametrize("command", ["check", "eval"])
def test_a_mistyped_flag_is_not_taken_for_a_file(command):
    with pytest.raises(SettingsError, match=f"unknown option --jsno; see menshen {command} --help"):
        app([command, "--jsno"])
