"""The small versioned files that stand beside a data set."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from menshen.errors import InputError
from menshen.schema import describe_error

FORMAT = 1


class Versioned(BaseModel):
    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _known(cls, number: int) -> int:
        if number > FORMAT:
            raise ValueError(f"{number} is newer than this Menshen reads ({FORMAT}); upgrade Menshen")
        return number


Model = TypeVar("Model", bound=Versioned)


def sidecar(data: Path, ending: str) -> Path:
    """`v1.jsonl` and "manifest.json" give `v1.manifest.json`."""
    return data.with_name(f"{data.name.removesuffix('.jsonl')}.{ending}")


def read_versioned(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise InputError(f"{path}: {describe_error(error)}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def append_journal(path: Path, entries: Iterable[Versioned]) -> None:
    """Add lines that outlive a kill. The leading newline closes any line that an earlier kill left torn."""
    text = "".join("\n" + json.dumps(entry.model_dump(), ensure_ascii=False) for entry in entries)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))
        os.fsync(stream.fileno())


def read_journal(path: Path, model: type[Model]) -> list[Model]:
    entries = []
    for number, line in enumerate(path.read_bytes().split(b"\n") if path.exists() else [], 1):
        try:
            entries.append(model.model_validate(json.loads(line)))
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {describe_error(error)}") from error
        except ValueError:
            continue  # Blank or torn: that work is simply done again.
    return entries
