"""The report that each stage leaves beside its output. Reports chain, so the last one holds the whole funnel."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from menshen.datasets.drops import Drop
from menshen.datasets.manifest import refuse_frozen
from menshen.datasets.versioned import Versioned, read_versioned, sidecar
from menshen.files import sha256_of, write_atomically, write_jsonl


class Report(Versioned):
    sha256: str
    stages: list[dict[str, Any]] = Field(default_factory=list)
    dropped: list[dict[str, str]] = Field(default_factory=list)


def report_path(output: Path) -> Path:
    return sidecar(output, "report.json")


def stages_behind(data: Path) -> list[dict[str, Any]]:
    """The stages that made this file; none when it has no report or has been edited since."""
    if not data.is_file() or not report_path(data).is_file():
        return []
    report = read_versioned(report_path(data), Report)
    return report.stages if report.sha256 == sha256_of(data) else []


def write_stage(
    output: Path,
    records: Iterable[BaseModel],
    facts: dict[str, Any],
    drops: Sequence[Drop],
    earlier: Sequence[dict[str, Any]] = (),
) -> None:
    refuse_frozen(output)
    rows = [record.model_dump() for record in records]
    write_jsonl(output, rows)
    stage = facts | {"kept": len(rows), "dropped": dict(Counter(drop.why for drop in drops))}
    report = Report(sha256=sha256_of(output), stages=[*earlier, stage], dropped=[asdict(drop) for drop in drops])
    write_atomically(report_path(output), json.dumps(report.model_dump(), ensure_ascii=False, indent=1) + "\n")
