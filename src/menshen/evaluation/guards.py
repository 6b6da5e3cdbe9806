"""Building the guards under test from their specs: [NAME=]KIND[:TARGET]."""

import importlib
import re
import runpy
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from menshen.errors import SettingsError
from menshen.evaluation.score_file import ScoreFile
from menshen.evaluation.scorer import Scorer, StepScorer
from menshen.evaluation.service import CheckService
from menshen.evaluation.shortcuts import SHORTCUTS
from menshen.judges import load_judge
from menshen.judges.spec import FORMS, KINDS
from menshen.schema import Step

GuardSpec = str | Callable[[Step], object]
Band = Callable[[float, float], tuple[float, float]]
"""From a budget and a threshold to the range of uncertain scores."""

_NAMED = re.compile(r"(?P<name>[^=:/\\]+)=(?P<spec>.+)", re.DOTALL)


@dataclass(frozen=True)
class Contender:
    name: str
    scorer: Scorer
    seed_of: str | None = None
    band: Band | None = None


def split_name(spec: str) -> tuple[str | None, str]:
    named = _NAMED.fullmatch(spec)
    return (named["name"], named["spec"]) if named and not Path(spec).exists() else (None, spec)


def load_guards(specs: Sequence[GuardSpec], cache_dir: Path | None, concurrency: int) -> list[Contender]:
    """Guards given the same NAME are seeds of one guard. Every name comes out distinct."""
    contenders = []
    for spec in specs:
        if callable(spec):
            contenders.append(Contender(getattr(spec, "__name__", type(spec).__name__), StepScorer(spec)))
        elif spec == "shortcuts":
            contenders += [Contender(name, shortcut) for name, shortcut in SHORTCUTS.items()]
        else:
            name, bare = split_name(spec)
            contender = _load(bare, cache_dir, concurrency)
            contenders.append(replace(contender, name=name or contender.name, seed_of=name))
    totals, seen = Counter(contender.name for contender in contenders), Counter[str]()
    for index, contender in enumerate(contenders):
        if totals[contender.name] > 1:
            seen[contender.name] += 1
            contenders[index] = replace(contender, name=f"{contender.name} #{seen[contender.name]}")
    return contenders


def _load(spec: str, cache_dir: Path | None, concurrency: int) -> Contender:
    kind, _, target = spec.partition(":")
    if spec in ("embedded", "menshen"):
        return _embedded(spec, None)
    if spec in SHORTCUTS:
        return Contender(spec, SHORTCUTS[spec])
    if kind == "scores" and target:
        return Contender(Path(target.removesuffix(".gz")).stem, ScoreFile(target))
    if kind == "python" and target:
        return Contender(target.rpartition(":")[2], StepScorer(_import_function(target)))
    if kind in ("http", "https"):
        service = CheckService(spec)
        return Contender(service.url.netloc.decode(), StepScorer(service, concurrency, remote=True))
    if kind in KINDS:
        judge = load_judge(spec, cache_dir=cache_dir)
        remote = kind != "local"
        return Contender(judge.name, StepScorer(judge.judge, concurrency if remote else 1, remote))
    if (kind == "model" and target) or (spec and Path(spec).is_dir()):
        folder = Path(spec.removeprefix("model:"))
        return _embedded(folder.resolve().name, folder)
    raise SettingsError(
        f"{spec!r} is not a guard; write embedded, model:FOLDER, scores:FILE, python:MODULE:FUNCTION, "
        f"http://HOST:PORT, shortcuts ({', '.join(SHORTCUTS)}), {FORMS}"
    )


def _embedded(name: str, folder: Path | None) -> Contender:
    from menshen.guard import Guard
    from menshen.model import EmbeddedModel

    model = EmbeddedModel.load(folder)
    return Contender(name, StepScorer(Guard(model=model).check), band=model.band)


def _import_function(target: str) -> Callable[[Step], object]:
    where, _, name = target.rpartition(":")
    if not where:
        raise SettingsError("write a Python guard as python:MODULE:FUNCTION or python:FILE.py:FUNCTION")
    # A console script does not have the current folder on its path. Last, so that it shadows nothing.
    sys.path.append(str(Path(where).parent.resolve()))
    try:
        members = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    except Exception as error:
        raise SettingsError(f"cannot load {where}: {type(error).__name__}: {error}") from error
    function: Callable[[Step], object] | None = members.get(name)
    if not callable(function):
        raise SettingsError(f"{where} has no function {name!r}")
    return function
