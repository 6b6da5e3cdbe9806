"""`menshen data build`: every stage in turn."""

import sys
from pathlib import Path

from menshen.cli import data, data_review
from menshen.cli.data_output import Output, say
from menshen.datasets import manifest
from menshen.datasets.overlap import overlap
from menshen.datasets.reports import stages_behind
from menshen.datasets.review.ledger import GROUPS, Ledger
from menshen.datasets.settings import ReviewSettings, Settings, load_settings
from menshen.datasets.wrappers import load_wrappers
from menshen.errors import InputError, SettingsError
from menshen.files import write_atomically
from menshen.judges.client import ChatClient


def build(settings: Path, *, out: Output, partial: bool = False) -> None:
    """Generate, expand, review, check overlap, freeze and write the card. The same command resumes.

    Args:
        settings: The settings of "generate", with a review table.
        out: A folder for the frozen set and its card. The stages' files go in its "work" folder.
        partial: Go on without the scenarios and votes that the budget or the service did not allow.
    """
    config = load_settings(settings)
    review = _checked_before_paying(settings, config)
    frozen = out / f"{config.freeze.name}.jsonl"
    if manifest.manifest_path(frozen).exists():
        say(f"{frozen} is frozen already. For a new version, change freeze.name.")
        data.card(frozen)
        return
    scenarios, drafts, reviewed = (out / "work" / f"{name}.jsonl" for name in ("scenarios", "drafts", "reviewed"))
    _stop_unless(data.generate_scenarios(settings, scenarios) or partial, "some scenarios were not generated")
    data.expand(scenarios, out=drafts, seed=config.seed, **dict(config.expand))
    ledger = Ledger(drafts)
    for group, model in zip(GROUPS, (review.a, review.b, review.third, review.spot or review.third), strict=True):
        done = data_review.ask_group(ledger, group, model, config.workers, config.seed, review.spot_size)
        _stop_unless(done or partial, f"group {group} has not voted on every draft")
    data_review.finish(drafts, out=reviewed, partial=partial)
    if not reviewed.stat().st_size:
        raise InputError("the review kept no sample, so nothing is frozen")
    stages = stages_behind(reviewed)
    if config.freeze.against:
        stages.append(result := overlap(reviewed, config.freeze.against, config.freeze.near))
        data.say_overlap(result)
        if result["exact"] or result["near"]:
            say("Not frozen: the set overlaps with freeze.against.")
            sys.exit(1)
    write_atomically(frozen, reviewed.read_bytes())
    terms = config.freeze
    say(manifest.freeze(frozen, evaluation_only=terms.evaluation_only, license=terms.license, stages=stages).sha256)
    data.card(frozen)


def _checked_before_paying(settings: Path, config: Settings) -> ReviewSettings:
    if (review := config.review) is None:
        raise SettingsError(f'{settings}: build needs a [review] table with a, b and third, each such as "MODEL@URL"')
    for model in (review.a, review.b, review.third, review.spot or review.third):
        ChatClient.from_spec(model)
    if config.expand.templates:
        load_wrappers(config.expand.templates)
    for other in config.freeze.against:
        if not other.is_file():
            raise SettingsError(f"{settings}: freeze.against: {other} is not a file")
    return review


def _stop_unless(finished: bool, problem: str) -> None:
    if not finished:
        say(f"Stopped: {problem}. Run the command again to resume, or add --partial to go on without them.")
        sys.exit(1)
