"""Answers on disk, one file a request, so that an interrupted run resumes."""

import hashlib
import json
import logging
from pathlib import Path

from menshen.files import write_atomically
from menshen.judges.completion import Completion

# Part of the key, so entries of another format are never read.
_FORMAT_VERSION = 1
_log = logging.getLogger(__name__)


class AnswerCache:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def _file(self, request: object) -> Path | None:
        if self._folder is None:
            return None
        key = hashlib.sha256(json.dumps([_FORMAT_VERSION, request], sort_keys=True).encode()).hexdigest()
        return Path(self._folder, key[:2], f"{key}.json")

    def get(self, request: object) -> Completion | None:
        if (file := self._file(request)) is None:
            return None
        try:
            return Completion.model_validate(json.loads(file.read_bytes()) | {"cached": True})
        except (OSError, ValueError, TypeError):
            return None  # Missing or damaged: ask again.

    def put(self, request: object, completion: Completion) -> None:
        if (file := self._file(request)) is None:
            return
        try:
            write_atomically(file, json.dumps(completion.model_dump()))
        except OSError as error:
            _log.warning("an answer was not cached: %s", error)
