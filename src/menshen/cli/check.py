"""`menshen check`: judge the steps of a file."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO, Annotated

from cyclopts import Parameter, validators

from menshen import bundled
from menshen.cli.terminal import progress, safe, say, say_json
from menshen.cli.verdict_view import describe
from menshen.errors import InputError, SettingsError
from menshen.guard import Guard, Settings
from menshen.guard.streaming import check_records
from menshen.schema import Limits, Record
from menshen.schema.reader import open_source, read_stream, source_name

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]

_WORTH_A_BAR = 200_000


def check(
    *files: Annotated[str, Parameter(allow_leading_hyphen=True)],
    examples: Flag = False,
    json: Flag = False,
    threshold: float | None = None,
    model: Path | None = None,
    judge: str | None = None,
    judge_budget: float | None = None,
    settings: Path | None = None,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
) -> None:
    """Judge steps, samples or an audit log.

    Parameters
    ----------
    files
        JSON, JSONL or gzip files; - is standard input.
    examples
        Judge the bundled Chinese and English examples.
    json
        Print one JSON verdict a line, in the order of the input.
    threshold
        Block from this score up, instead of from the model's own threshold.
    model
        A model folder, instead of the shipped model.
    judge
        A language model that decides the uncertain steps, such as openai:MODEL@URL or dashscope:MODEL.
    judge_budget
        The share of steps that count as uncertain; 0.25 unless set.
    settings
        A TOML settings file.
    workers
        Steps checked at once. By default a long file uses every core, and a pipe uses one.
    """
    if unknown := next((name for name in files if name.startswith("-") and name != "-"), None):
        raise SettingsError(f"unknown option {safe(unknown)}; see menshen check --help")
    sources = [str(bundled.path("examples")), *files] if examples else list(files)
    if not sources:
        raise SettingsError("name a file of steps, or - for standard input; or try: menshen check --examples")
    # Set before numpy loads: its thread pool slows the start, and would fight the worker processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    chosen = Settings.resolve(settings, threshold=threshold, model=model, judge=judge, judge_budget=judge_budget)
    # No audit log here: a replay would append to the file that it reads.
    guard = Guard(settings=chosen.model_copy(update={"audit_log": None}))

    counts: Counter[str] = Counter()
    all_read = True
    try:
        for source in sources:
            try:
                counts += _check_source(guard, source, workers, json)
            except InputError as error:
                all_read = False
                say(f"menshen: {safe(error)}", sys.stderr)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Not every step was checked, so this is no success.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
    if not json and counts.total():
        failed = f", {counts['failed']:,} could not be checked" if counts["failed"] else ""
        say(f"{counts['ALLOW']:,} allowed, {counts['BLOCK']:,} blocked{failed}")
    sys.exit(2 if counts["failed"] or not all_read else 1 if counts["BLOCK"] else 0)


def _check_source(guard: Guard, source: str, workers: int | None, as_json: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    with open_source(source) as stream:
        size = _file_size(stream)
        records = _tracked_records(stream, source_name(source), size, guard.settings.limits)
        # Batching a pipe would keep a program that writes one step waiting for its verdict.
        results = check_records(guard, records, workers=workers or (1 if size is None else None))
        with closing(records), closing(results):
            for result in results:
                counts["failed" if result.verdict.error else result.verdict.verdict] += 1
                if as_json:
                    say_json(result.verdict.model_dump())
                else:
                    say(describe(result))
    if not counts:
        raise InputError(f"{source_name(source)} holds no steps")
    return counts


def _file_size(stream: IO[bytes]) -> int | None:
    """None for a pipe or a terminal."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _tracked_records(stream: IO[bytes], name: str, size: int | None, limits: Limits) -> Generator[Record, None, None]:
    # When the verdicts themselves scroll past, a bar would only be drawn over them.
    show = size is not None and size > _WORTH_A_BAR and not sys.stdout.isatty()
    with progress(f"Checking {name}", size, show=show) as advance:
        position = 0
        for record in read_stream(stream, name, limits):
            if show:
                advance(stream.tell() - position)
                position = stream.tell()
            yield record
