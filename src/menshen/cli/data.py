"""`menshen data`: build, review and freeze test sets."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from menshen import datasets
from menshen.cli import data_review
from menshen.cli.data_output import Output, refuse_same_file, say, say_written
from menshen.datasets import manifest
from menshen.datasets.drops import Drop
from menshen.datasets.expansion import Recipe
from menshen.datasets.recipes import Addition
from menshen.datasets.reports import stages_behind, write_stage
from menshen.datasets.wrappers import load_wrappers
from menshen.errors import InputError
from menshen.schema import read_samples

app = App(name="data", help="Build, review and freeze test sets.", default_parameter=Parameter(negative=()))
app.command(data_review.app)


@app.command
def expand(
    scenarios: Path,
    *,
    out: Output,
    recipe: Recipe = "card",
    add: tuple[Addition, ...] = (),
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
    """Check a frozen set against its manifest. Exits 1 on any change."""
    if changes := manifest.verify(file):
        say(f"{file} has changed: {'; '.join(changes)}")
        sys.exit(1)
    say(f"{file} is unchanged.")
