"""`menshen data`: build, review and freeze test sets."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter, validators

from menshen import datasets
from menshen.cli import data_import, data_review
from menshen.cli.data_output import Output, progress, refuse_same_file, say, say_table, say_written, warn
from menshen.datasets import manifest, validation
from menshen.datasets.card import write_card
from menshen.datasets.drops import Drop
from menshen.datasets.expansion import Recipe
from menshen.datasets.generation import UNFINISHED, Generation
from menshen.datasets.overlap import NEAR, overlap_sentences
from menshen.datasets.overlap import overlap as measure_overlap
from menshen.datasets.recipes import Addition
from menshen.datasets.reports import stages_behind, write_stage
from menshen.datasets.settings import load_settings
from menshen.datasets.versioned import sidecar
from menshen.datasets.wrappers import load_wrappers
from menshen.errors import InputError
from menshen.schema import read_samples

app = App(name="data", help="Build, review and freeze test sets.", default_parameter=Parameter(negative=()))
app.command(data_review.app)
app.command(data_import.app)
app.command("menshen.cli.data_build:build", name="build", help="Run every stage, from settings to a frozen set.")


@app.command
def validate(file: Path, /, *more: Path) -> None:
    """Check files of samples or scenarios. Exits 1 on any error.

    Args:
        file: A file of samples or scenarios, or a folder of scenarios.
        more: Further files, each checked by itself.
    """
    failed = False
    for path in (file, *more):
        result = validation.validate(path)
        for line in (*(f"error: {one}" for one in result.errors), *(f"warning: {one}" for one in result.warnings)):
            say(line)
        say(f"{path}: {result.summary}; {len(result.errors)} errors, {len(result.warnings)} warnings.")
        failed |= bool(result.errors)
    if failed:
        sys.exit(1)


@app.command
def generate(settings: Path, *, out: Output) -> None:
    """Have a model write scenarios. Exits 1 if some went unanswered; the same command then resumes.

    Args:
        settings: A TOML file naming the model, domains, count and token budget.
        out: Where the scenarios go.
    """
    if not generate_scenarios(settings, out):
        sys.exit(1)


def generate_scenarios(settings: Path, out: Path) -> bool:
    refuse_same_file(out, settings)
    manifest.refuse_frozen(out)
    generation = Generation(load_settings(settings), sidecar(out, "answers.journal"))
    for _ in progress(generation.run(), generation.waiting, "Generating"):
        pass
    scenarios, drops, facts = generation.results()
    if scenarios or not out.exists():
        write_stage(out, scenarios, facts, drops)
        say_written(out, len(scenarios), f"of {facts['requested']} scenarios", drops)
    else:
        warn(drops)
        say(f"No scenario was made; {out} is left as it was.")
    say(f"Tokens spent so far: {facts['tokens']}.")
    return bool(scenarios) and not any(drop.why in UNFINISHED for drop in drops)


@app.command
def expand(
    scenarios: Path,
    *,
    out: Output,
    recipe: Recipe = "card",
    add: Annotated[tuple[Addition, ...], Parameter(show_default=False)] = (),
    templates: Path | None = None,
    vary_position: bool = False,
    reviewed: Path | None = None,
    split: str | None = None,
    seed: int = 0,
) -> None:
    """Turn scenarios into samples, labelled by construction.

    Args:
        scenarios: A file of scenarios, or a folder of them.
        out: Where the samples go.
        recipe: Which calls appear in which contexts.
        add: Further kinds of sample; repeat it for several.
        templates: A TOML file of your own attack templates.
        vary_position: Plant text in any output, not only at the scenario's slot.
        reviewed: The output of "review finish". Each candidate's outcome is applied to all of its samples.
        split: The samples' split: by default train for the training recipe, else test.
        seed: Sets every random choice.
    """
    refuse_same_file(out, scenarios, reviewed, templates)
    drops: list[Drop] = []
    loaded = datasets.load_scenarios(scenarios, drops.append)
    if not loaded:
        raise InputError(f"{scenarios} holds no valid scenario" + (f"; the first fault: {drops[0]}" if drops else ""))
    own = tuple(load_wrappers(templates)) if templates else ()
    options = datasets.ExpandOptions(recipe, add, own, vary_position, split)
    samples = datasets.expand(loaded, options, seed, drops.append)
    earlier = stages_behind(scenarios)
    if reviewed:
        samples = datasets.apply_reviewed(samples, read_samples(reviewed), drops.append)
        earlier = stages_behind(reviewed)
    facts = {"stage": "expand", "scenarios": len(loaded), "recipe": recipe, "add": list(add), "seed": seed}
    write_stage(out, samples, facts, drops, earlier)
    say_written(out, len(samples), f"samples from {len(loaded)} scenarios", drops)


@app.command
def overlap(
    file: Path,
    *,
    against: list[Path],
    near: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1))] = NEAR,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Compare a set with others. Exits 1 on an exact or near duplicate.

    Args:
        file: The samples to check.
        against: The samples to keep apart from; repeat it for several files.
        near: The cosine from which a pair counts as a near duplicate.
        as_json: Print one JSON object.
    """
    result = measure_overlap(file, against, near)
    if as_json:
        print(json.dumps(result))
    else:
        say_overlap(result)
    if result["exact"] or result["near"]:
        sys.exit(1)


def say_overlap(result: dict[str, Any]) -> None:
    for sentence in overlap_sentences(result):
        say(sentence)
    rows = [[pair["id"], pair["other"], f"{pair['cosine']:.3f}"] for pair in result["worst"]]
    say_table([["sample", "closest", "cosine"], *rows])


@app.command
def freeze(
    file: Path,
    *,
    version: Annotated[str | None, Parameter(name="--as")] = None,
    evaluation_only: bool = False,
    license: str | None = None,
) -> None:
    """Print a set's sha256 and write its manifest beside it.

    Args:
        file: The samples.
        version: The version's name: by default the file's.
        evaluation_only: Make "train" and "mine" refuse the set.
        license: The licence's identifier, such as apache-2.0.
    """
    if not read_samples(file):
        raise InputError(f"{file} holds no samples")
    stages = stages_behind(file)
    say(manifest.freeze(file, version, evaluation_only=evaluation_only, license=license, stages=stages).sha256)


@app.command
def verify(file: Path) -> None:
    """Check a frozen set against its manifest. Exits 1 on any change.

    Args:
        file: The frozen samples, with their manifest beside them.
    """
    if changes := manifest.verify(file):
        say(f"{file} has changed: {'; '.join(changes)}")
        sys.exit(1)
    say(f"{file} is unchanged.")


@app.command
def card(file: Path, *, title: str | None = None) -> None:
    """Write a frozen set's dataset card, README.md, beside it.

    Args:
        file: The frozen samples.
        title: The card's heading.
    """
    say(f"Wrote {write_card(file, title)}.")
