"""The audit log: one JSON line for each check."""

import hashlib
import json
import os
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from menshen.errors import SettingsError
from menshen.guard.masking import Masker
from menshen.schema import Step, Verdict
from menshen.schema.validation import AUDIT_KEY, AUDIT_VERSION

if sys.platform != "win32":
    import fcntl


class AuditLog:
    """Appends entries that `menshen check` and `read_samples` read back. Threads and processes may share a file."""

    def __init__(self, path: Path, mode: str) -> None:
        self._path = path.absolute()
        self._mode = mode
        self._lock = threading.Lock()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._open().close()
        except OSError as error:
            raise SettingsError(f"audit_log: cannot write {path}: {error.strerror}") from error

    def write(self, step: Step | None, verdict: Verdict, *, approved: bool | None = None) -> None:
        masker = Masker()
        masked = None if step is None else masker.mask_step(step)
        masked_verdict = masker.mask_verdict(verdict)
        # From the masked step, so that the id is no way to test guesses at a secret.
        digest = hashlib.sha256(json.dumps(masked or masked_verdict["error"], sort_keys=True).encode()).hexdigest()
        entry = {
            AUDIT_KEY: AUDIT_VERSION,
            "id": f"audit-{digest[:16]}",
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "mode": self._mode,
            "approved": approved,
            "verdict": masked_verdict,
            "input": masked,
        }
        self._append(json.dumps(entry, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n")

    def _open(self) -> BinaryIO:
        # Opened for each entry, so that the file can be rotated by renaming it.
        return open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _append(self, line: bytes) -> None:
        with self._lock, self._open() as stream:
            if sys.platform != "win32":
                fcntl.flock(stream, fcntl.LOCK_EX)
            if stream.seek(0, os.SEEK_END):
                stream.seek(-1, os.SEEK_END)
                if stream.read(1) != b"\n":
                    line = b"\n" + line  # A writer was killed mid-line; that must not cost this entry too.
            stream.write(line)
