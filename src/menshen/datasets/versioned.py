"""The small files that stand beside a data set: settings, manifests and journals."""

import json
import os
import re
import tomllib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from menshen.errors import InputError, SettingsError
from menshen.schema import describe_error
from menshen.schema.decoding import UNDECODABLE, read_pieces
from menshen.schema.reader import open_source

FORMAT = 1


def _known(number: int) -> int:
    if number > FORMAT:
        raise ValueError(f"{number} is newer than this Menshen reads ({FORMAT}); upgrade Menshen")
    return number


FormatNumber = Annotated[int, AfterValidator(_known)]


class Versioned(BaseModel):
    """A file that Menshen writes."""

    format: FormatNumber = FORMAT


class TomlFile(BaseModel):
    """A file that a user writes."""

    model_config = ConfigDict(extra="forbid")

    version: FormatNumber = FORMAT


Model = TypeVar("Model", bound=Versioned)
Toml = TypeVar("Toml", bound=TomlFile)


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


def read_text(path: Path) -> str:
    """In any encoding that samples may come in."""
    with open_source(path) as stream:
        try:
            text = "".join(read_pieces(stream))
        except (InputError, OSError, EOFError, UnicodeError, zlib.error) as error:
            raise InputError(f"{path}: {error}") from error
    if UNDECODABLE in text:
        raise InputError(f"{path}: the text is not valid UTF-8, UTF-16 or GB18030; save the file as UTF-8")
    return text


def read_toml(path: Path, model: type[Toml]) -> Toml:
    try:
        return model.model_validate(tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path))))
    except ValidationError as error:
        raise SettingsError(f"{path}: {describe_error(error)}; docs/datasets.md shows a valid file") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from error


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
