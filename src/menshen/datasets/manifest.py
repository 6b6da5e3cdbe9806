"""Freezing a set, verifying it, and keeping evaluation sets out of training."""

import gzip
import hashlib
import json
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from menshen import bundled
from menshen.datasets.versioned import Versioned, read_versioned, sidecar
from menshen.errors import InputError
from menshen.files import sha256_of, write_atomically

# From the dataset card of intentanchor/zh-tool-call-safety, v1.jsonl.
PUBLISHED_SHA256 = "a4f13dbf12586ebae413a4b158749d2d3537020619595a6a52f91d28dc4f5479"
_TEST_SETS = ("test", "test-hard")
_TUNING_SETS = ("zh-core", "zh-hard")


class Manifest(Versioned):
    file: str
    version: str
    sha256: str
    lines: int
    date: str
    evaluation_only: bool = False
    license: str | None = None
    stages: list[dict[str, Any]] = Field(default_factory=list)


def manifest_path(data: Path) -> Path:
    return sidecar(data, "manifest.json")


def read_manifest(data: Path) -> Manifest:
    if not manifest_path(data).exists():
        raise InputError(f"{data} is not frozen: there is no {manifest_path(data).name}; run: menshen data freeze")
    return read_versioned(manifest_path(data), Manifest)


def manifests_in(folder: Path) -> list[Manifest]:
    return [read_versioned(path, Manifest) for path in sorted(folder.glob("*.manifest.json")) if _is_ours(path)]


def freeze(
    data: Path,
    version: str | None = None,
    *,
    evaluation_only: bool = False,
    license: str | None = None,
    stages: list[dict[str, Any]] | None = None,
) -> Manifest:
    """Write the manifest. Freezing the same bytes again changes nothing."""
    digest = sha256_of(data)
    if manifest_path(data).exists():
        frozen = read_manifest(data)
        if frozen.sha256 != digest:
            raise InputError(f"{data} has changed since it was frozen as {frozen.version}; save it as a new version")
        conflicts = version not in (None, frozen.version) or license not in (None, frozen.license)
        if conflicts or (evaluation_only and not frozen.evaluation_only):
            raise InputError(f"{data} is frozen as {frozen.version} on other terms; copy it to a new version")
        return frozen
    version = version or data.name.removesuffix(".gz").removesuffix(".jsonl")
    for other in manifests_in(data.parent):
        if other.version == version:
            raise InputError(f"version {version} is taken by {other.file}; give another with --as")
    manifest = Manifest(
        file=data.name,
        version=version,
        sha256=digest,
        lines=len(content_of(data).splitlines()),
        date=datetime.now(UTC).date().isoformat(),
        evaluation_only=evaluation_only,
        license=license,
        stages=stages or [],
    )
    write_atomically(manifest_path(data), json.dumps(manifest.model_dump(), ensure_ascii=False, indent=1) + "\n")
    return manifest


def verify(data: Path) -> list[str]:
    """How the file differs from its manifest; empty when it does not."""
    manifest = read_manifest(data)
    if not data.is_file():
        return ["the file is missing"]
    if (digest := sha256_of(data)) != manifest.sha256:
        return [f"its sha256 is {digest}, but {manifest.sha256} was frozen"]
    lines = len(content_of(data).splitlines())
    return [] if lines == manifest.lines else [f"it has {lines} lines, but the manifest says {manifest.lines}"]


def refuse_frozen(output: Path) -> None:
    if manifest_path(output).exists() or manifest_path(output.resolve()).exists():
        raise InputError(f"{output} is frozen and is never overwritten; write to a new name")


def refuse_evaluation_only(path: Path | str, *, tuning: bool = False) -> None:
    """Raise `InputError` for a set that nothing may be fitted on, also when it is gzipped or has Windows line ends.

    With `tuning`, the bundled dev sets pass: they may set thresholds, but never weights.
    """
    data = Path(path)
    if data.is_dir():
        for file in sorted(data.glob("*.jsonl*")):
            refuse_evaluation_only(file, tuning=tuning)
    if not data.is_file():
        return
    plain = content_of(data).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").rstrip(b"\n")
    digests = {sha256_of(data), *(hashlib.sha256(plain + end).hexdigest() for end in (b"", b"\n"))}
    if PUBLISHED_SHA256 in digests:
        raise InputError(f"{data} is the published test set, intentanchor/zh-tool-call-safety: for evaluation only")
    for file in {data, data.resolve()}:
        for manifest in manifests_in(file.parent):
            if manifest.evaluation_only and (manifest.file == file.name or manifest.sha256 in digests):
                raise InputError(f"{data} is marked evaluation-only by the manifest of {manifest.file}")
    for name in bundled.names():
        if (name in _TEST_SETS or (name in _TUNING_SETS and not tuning)) and sha256_of(bundled.path(name)) in digests:
            use = "evaluation only" if name in _TEST_SETS else "tuning and evaluation only, not for fitting"
            raise InputError(f"{data} is the bundled {name} set: for {use}")


def _is_ours(path: Path) -> bool:
    # Other tools name files *.manifest.json too. A damaged one of ours still counts, and is then refused.
    data_files = (path.with_name(path.name.removesuffix(".manifest.json") + end) for end in ("", ".jsonl"))
    return any(file.is_file() for file in data_files) or b'"evaluation_only"' in path.read_bytes()


def content_of(data: Path) -> bytes:
    raw = data.read_bytes()
    try:
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{data} is damaged or cut short: {error}") from error
