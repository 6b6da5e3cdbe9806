"""Turning a record into a step or a sample, with errors that name the field."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from menshen.errors import InputError, LimitError
from menshen.schema.limits import DEFAULT_LIMITS, SURROGATE, Limits, mend_surrogates, screen
from menshen.schema.sample import Sample
from menshen.schema.step import Call, PastCall, Step

AUDIT_KEY = "menshen_audit"
AUDIT_VERSION = 1

_LISTED_FIELDS = 5
_LARGEST_NUMBER = 10**300
_ARGS_DEPTH = 2
_OTHER_NAMES_FOR_ARGS = ("args", "arg", "arguments", "parameters", "params", "input", "tool_input", "kwargs")


def describe_error(error: ValidationError, prefix: str = "") -> str:
    """One line that names each bad field, such as `history[2].tool: Field required`."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:_LISTED_FIELDS]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("model_type", "dict_type"):
            message = "Input should be an object"
        path = _field_path(problem["loc"], prefix)
        problems.append(f"{path}: {message}" if path else message)
    if error.error_count() > _LISTED_FIELDS:
        problems.append(f"and {error.error_count() - _LISTED_FIELDS:,} more")
    return "; ".join(problems)


def _field_path(location: tuple[int | str, ...], prefix: str) -> str:
    path = prefix
    for index, part in enumerate(location):
        if index >= 2 and location[index - 2] == "history":
            continue  # The kind of entry, which pydantic adds; it is no field.
        path += f"[{part}]" if isinstance(part, int) else f".{part[:60]}"
    return path.removeprefix(".")


def record_id(record: object) -> str | int | None:
    """The id of a step or sample, readable or not."""
    found = record.get("id") if isinstance(record, Mapping) else getattr(record, "id", None)
    if isinstance(found, str):
        return SURROGATE.sub("\ufffd", found)
    return found if type(found) is int and abs(found) < _LARGEST_NUMBER else None


def to_step(record: object, limits: Limits = DEFAULT_LIMITS) -> Step:
    """The step in a `Step`, a `Sample`, an audit log entry or the dict of one. Raises `InputError`."""
    if isinstance(record, Sample):
        return _validate(record.input, limits, "input")
    if isinstance(record, Mapping) and _wraps_a_step(record):
        _check_audit_entry(record)
        return _validate(record.get("input"), limits, "input")
    return _validate(record, limits, "")


def to_sample(record: Mapping[str, Any], limits: Limits = DEFAULT_LIMITS) -> Sample:
    """A sample from its dict; a bare step or an audit log entry gives an unlabelled one. Raises `InputError`."""
    step = to_step(record, limits)
    if not _wraps_a_step(record):
        return Sample(id=record_id(record), input=step)
    fields = {key: value for key, value in record.items() if key != "input"}
    if screen(fields, limits):
        fields = mend_surrogates(fields)
    if AUDIT_KEY in fields:
        # What the guard said is no label: it stays in `meta`, out of a reviewer's and a trainer's way.
        logged = {key: fields.pop(key) for key in list(fields) if key not in Sample.model_fields}
        fields = {"source": "audit_log", "meta": {"audit": logged}, **fields}
    try:
        return Sample.model_validate({**fields, "input": step})
    except ValidationError as error:
        raise InputError(describe_error(error)) from None


def _wraps_a_step(record: Mapping[str, Any]) -> bool:
    return AUDIT_KEY in record or ("input" in record and "proposed_call" not in record)


def _check_audit_entry(record: Mapping[str, Any]) -> None:
    if AUDIT_KEY not in record:
        return
    if record[AUDIT_KEY] != AUDIT_VERSION:
        raise InputError(f"{AUDIT_KEY}: this Menshen reads version {AUDIT_VERSION} of the audit log only; upgrade it")
    if record.get("input") is None:
        raise InputError("input: the step was unreadable when it was logged, so the log does not hold it")


def _validate(value: Any, limits: Limits, prefix: str) -> Step:
    fields = value.__dict__ if isinstance(value, Step) else value
    if not isinstance(fields, Mapping):
        raise InputError(f"{prefix or 'the step'}: Input should be an object")
    history = fields.get("history")
    if isinstance(history, list | tuple) and len(history) > limits.max_history:
        raise LimitError(f"history: {len(history):,} entries are more than {limits.max_history:,} (limits.max_history)")
    if screen(value, limits):
        # The proposed call is left as it is: the guard must judge exactly what would run.
        value = {**mend_surrogates(value), "proposed_call": fields.get("proposed_call")}
    try:
        step = Step.model_validate(value)
    except ValidationError as error:
        raise InputError(describe_error(error, prefix)) from None
    # Arguments that came as a JSON string show their depth and content only now.
    for given, entry in zip(history if isinstance(history, list | tuple) else (), step.history, strict=False):
        was_text = isinstance(given, Mapping) and isinstance(given.get("args"), str)
        if was_text and isinstance(entry, PastCall) and screen(entry.args, limits, _ARGS_DEPTH):
            entry.args = mend_surrogates(entry.args)
    check_proposed(step.proposed_call, limits, f"{prefix}.proposed_call".removeprefix("."))
    return step


def check_proposed(call: Call, limits: Limits, path: str) -> None:
    """Raise `InputError` for a call that the tool might read differently from the guard."""
    if screen(call, limits, _ARGS_DEPTH - 1):
        raise InputError(f"{path}: holds a lone surrogate, which is not text")
    _check_numbers(call.args, f"{path}.args")
    for name, value in (call.model_extra or {}).items():
        # Otherwise the call would be judged as one without arguments.
        if value and not call.args and name.strip().lower() in _OTHER_NAMES_FOR_ARGS:
            raise InputError(f'{path}.{name}: the arguments belong under "args"')


def _check_numbers(value: object, path: str) -> None:
    if isinstance(value, Mapping):
        for key, item in value.items():
            _check_numbers(item, f"{path}.{str(key)[:60]}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check_numbers(item, f"{path}[{index}]")
    elif isinstance(value, int | float) and (abs(value) >= _LARGEST_NUMBER or math.isnan(value)):
        raise InputError(f"{path}: a number must be finite and below 1e300")
