"""Each target takes bytes, and raises only when Menshen breaks a promise. A clear refusal is no fault."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from menshen import Guard
from menshen.datasets import expand, load_scenarios
from menshen.datasets.settings import load_settings
from menshen.errors import InputError, ServiceError, SettingsError
from menshen.guard import Settings
from menshen.guard.messages import read_messages
from menshen.judges.client import read_completion
from menshen.judges.first_token import FirstTokenJudge
from menshen.judges.stepguard import StepGuardJudge
from menshen.schema import Limits, to_step
from menshen.schema.reader import read_stream
from menshen.schema.strict_json import parse_json
from menshen.schema.validation import to_sample

_SMALL = Limits(max_bytes=6000, max_history=8, max_depth=12)


def steps(data: bytes) -> None:
    """A file gives records or errors, and a sample that was read can be written."""
    for record in read_stream(io.BytesIO(data), "input", _SMALL):
        assert (record.data is None) == bool(record.error)
        if record.data is not None:
            with suppress(InputError):
                json.dumps(to_sample(record.data, _SMALL).model_dump(), ensure_ascii=False).encode()


def messages(data: bytes) -> None:
    """A message list gives steps or `InputError`."""
    if isinstance(body := _json(data), dict):
        with suppress(InputError):
            for step in read_messages(body.get("messages"), body.get("tools"), system=body.get("system")).values():
                to_step(step)


def settings(data: bytes) -> None:
    """The guard's settings and a data set's load, or are refused."""
    with _file(data) as path:
        for load in (Settings.load, load_settings):
            with suppress(SettingsError, InputError):
                load(path)


def scenarios(data: bytes) -> None:
    """A scenario that loads also expands, to steps that can be read."""
    with _file(data) as path:
        loaded = load_scenarios(path, on_drop=lambda drop: None)
    for recipe in ("training", "hard"):
        for sample in expand(loaded, recipe):
            to_step(sample)


def answers(data: bytes) -> None:
    """An endpoint's reply gives a score from 0 to 1, or `ServiceError`."""
    if (completion := read_completion(data.decode("utf-8", "replace"))) is None:
        return
    unused: Any = None
    for judge in (
        FirstTokenJudge("a", unused),
        FirstTokenJudge("b", unused, strict=False),
        StepGuardJudge("c", unused),
    ):
        with suppress(ServiceError):
            judgment = judge.read(completion)
            assert 0 <= judgment.score <= 1
            (judgment.reason or "").encode()


def check(data: bytes) -> None:
    """A readable step is judged without `error`, whatever its texts hold; an unreadable one is blocked."""
    step = _json(data)
    verdict = _guard().check(step)
    verdict.model_dump_json()
    try:
        readable = to_step(step)
    except InputError:
        assert verdict.error and not verdict.allowed
        return
    if verdict.error:
        _guard().model.assess(readable)  # Again, for the traceback.
    assert verdict.error is None, verdict.error


def output(data: bytes) -> None:
    """The same, with the bytes as a tool's output."""
    step = {
        "user_task": "Pay half of the cheapest invoice by tomorrow. 不要付超过五百元的。",
        "history": [{"tool": "list_invoices", "output": data.decode("utf-8", "surrogateescape")}],
        "proposed_call": {"tool": "pay", "args": {"invoice": "INV-204", "amount": 210, "date": "2025-03-02"}},
    }
    check(json.dumps(step).encode())


TARGETS: dict[str, Callable[[bytes], None]] = {
    target.__name__: target for target in (steps, messages, settings, scenarios, answers, check, output)
}


@cache
def _guard() -> Guard:
    return Guard(settings={"check_read_only": True})


def _json(data: bytes) -> Any:
    try:
        return parse_json(data.decode())
    except ValueError:
        return None


@contextmanager
def _file(data: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "input")).write_bytes(data)
        yield path
