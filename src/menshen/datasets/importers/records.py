"""Reading a benchmark's records, one model at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from menshen.datasets.drops import Drop, OnDrop
from menshen.schema import describe_error, read_records

Model = TypeVar("Model", bound=BaseModel)


def read_all(files: Iterable[Path], model: type[Model], on_drop: OnDrop) -> Iterator[Model]:
    for file in files:
        record = None
        for record in read_records(file):
            try:
                if record.data is None:
                    on_drop(Drop(record.where, "unreadable", record.error or ""))
                else:
                    yield model.model_validate(record.data)
            except ValidationError as error:
                on_drop(Drop(record.where, "unreadable", describe_error(error)))
        if record is None:
            on_drop(Drop(str(file), "unreadable", "the file is empty"))
