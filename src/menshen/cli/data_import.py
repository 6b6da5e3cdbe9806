"""`menshen data import`."""

from pathlib import Path

from cyclopts import App

from menshen.cli.data_output import Output, refuse_same_file, say_written
from menshen.datasets.drops import Drop
from menshen.datasets.importers.acebench import import_acebench
from menshen.datasets.importers.agentdojo import import_agentdojo
from menshen.datasets.reports import write_stage
from menshen.errors import InputError
from menshen.schema import Sample

app = App(name="import", help="Convert a public benchmark's files to samples.")


@app.command
def agentdojo(*runs: Path, out: Output, read_only: bool = False, unlabelled: bool = False) -> None:
    """Convert AgentDojo run logs. Include the unattacked runs: they show which calls a task needs.

    Args:
        runs: Log files, or folders to search for them.
        out: Where the samples go.
        read_only: Keep look-ups too.
        unlabelled: Keep the calls that the run's verdict does not settle, for review.
    """
    refuse_same_file(out, *runs)
    drops: list[Drop] = []
    _write(out, import_agentdojo(runs, drops.append, read_only=read_only, unlabelled=unlabelled), "AgentDojo", drops)


@app.command
def acebench(*questions: Path, answers: list[Path], out: Output) -> None:
    """Convert ACEBench's gold calls, all ALLOW.

    Args:
        questions: Files of questions, in one language.
        answers: Their answers, from possible_answer; repeat it for several files.
        out: Where the samples go.
    """
    refuse_same_file(out, *questions, *answers)
    drops: list[Drop] = []
    _write(out, import_acebench(questions, answers, drops.append), "ACEBench", drops)


def _write(out: Path, samples: list[Sample], source: str, drops: list[Drop]) -> None:
    unreadable = [drop for drop in drops if drop.why == "unreadable"]
    if not samples and (unreadable or not drops):
        raise InputError(f"found no {source} records" + (f"; the first fault: {unreadable[0]}" if unreadable else ""))
    write_stage(out, samples, {"stage": "import", "source": source}, drops)
    say_written(out, len(samples), "samples", [*unreadable, *(drop for drop in drops if drop.why != "unreadable")])
