"""`menshen eval`: compare guards on a labelled set."""

import json as json_module
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from menshen.errors import SettingsError
from menshen.evaluation.comparison import DEFAULT_SET, Plan, Track, run_comparison
from menshen.evaluation.guards import split_name
from menshen.evaluation.markdown import render_markdown
from menshen.evaluation.page import render_page
from menshen.evaluation.tables import visible
from menshen.evaluation.terminal import print_report
from menshen.files import write_atomically

_Repeatable = Annotated[list[str] | None, Parameter(negative="")]
_Switch = Annotated[bool, Parameter(negative="", show_default=False)]


def evaluate(
    data: Annotated[str, Parameter(allow_leading_hyphen=True)] = DEFAULT_SET,
    /,
    *,
    guard: _Repeatable = None,
    scores: _Repeatable = None,
    threshold: float | None = None,
    dev: str | None = None,
    fpr: float | None = None,
    judge: str | None = None,
    judge_budget: float = 0.25,
    slices: _Switch = False,
    json: _Switch = False,
    markdown: Path | None = None,
    html: Path | None = None,
    concurrency: int = 8,
    cache: bool = True,
    cache_dir: Path | None = None,
) -> None:
    """Compare guards on a labelled set.

    Parameters
    ----------
    data
        A file of samples, - for standard input, a bundled set (zh-core, zh-hard, test or test-hard), or a Hugging Face
        data set (OWNER/NAME).
    guard
        embedded (the default), model:FOLDER, shortcuts, python:MODULE:FUNCTION, a service's URL, openai:MODEL@URL,
        dashscope:MODEL, stepguard:MODEL@URL or local:MODEL. Repeat it for several. NAME=SPEC names one; guards with
        one name are seeds.
    scores
        JSON Lines of {id, score}, joined by id. Repeatable, like --guard.
    threshold
        Block when score >= threshold. By default each guard uses its own, or 0.5.
    dev
        Set each guard's threshold on this set instead.
    fpr
        The false-positive rate to aim for on --dev; 0.05 by default.
    judge
        A guard spec: also report the cascade that sends it the embedded model's uncertain steps.
    judge_budget
        The share of steps meant to reach the judge.
    slices
        Also print every slice by category, domain, language and attack family.
    json
        Print the report as JSON instead of tables.
    markdown
        Write the report to this Markdown file.
    html
        Write the report, with charts and the list of mistakes, to this self-contained page.
    concurrency
        Requests in flight to one service.
    cache
        Keep language models' answers and downloads, so that an interrupted run resumes.
    cache_dir
        Where to keep them; ~/.cache/menshen by default.
    """
    if data.startswith("-") and data != "-":
        raise SettingsError(f"unknown option {data}; see menshen eval --help")
    plan = Plan(
        threshold=threshold,
        dev=dev,
        fpr=fpr,
        judge=judge,
        judge_budget=judge_budget,
        cache_dir=(cache_dir or _default_cache_dir()) if cache else None,
        concurrency=concurrency,
    )
    files = [split_name(spec) for spec in scores or []]
    specs = [*(guard or []), *(f"{name}=scores:{file}" if name else f"scores:{file}" for name, file in files)]
    _check_outputs([markdown, html], [data, dev or "", *(file for _, file in files)])
    # Whatever a guard under test prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), _progress() as track:
        comparison = run_comparison(data, specs or ["embedded"], plan, track)
    report = comparison.report
    if json:
        print(json_module.dumps(report.model_dump(), indent=2))
    else:
        print_report(report, slices=slices)
    if markdown:
        write_atomically(markdown, render_markdown(report))
    if html:
        write_atomically(html, render_page(comparison))
    failing = [each for each in report.guards if each.failed]
    counts = [f"{each.name}: {each.failed} of {report.data.steps} checks failed" for each in failing]
    for problem in comparison.unreadable + counts:
        print(f"menshen: {visible(problem)}", file=sys.stderr)
    if comparison.unreadable or any(each.failed == report.data.steps for each in failing):
        sys.exit(2)


def _default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "menshen")


def _check_outputs(outputs: list[Path | None], inputs: list[str]) -> None:
    """Before the run, which may be long and paid for."""
    taken = {Path(name).resolve() for name in inputs}
    for output in filter(None, outputs):
        if output.is_dir() or output.resolve() in taken:
            raise SettingsError(f"{output} is a folder, an input or another report; name a new file")
        taken.add(output.resolve())


@contextmanager
def _progress() -> Iterator[Track]:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:

        def track(title: str, total: int) -> Callable[[], None]:
            for finished in progress.task_ids:
                progress.update(finished, visible=False)
            return partial(progress.advance, progress.add_task(visible(title), total=total))

        yield track
