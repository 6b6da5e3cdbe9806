"""`menshen data review`."""

import sys
from pathlib import Path

from cyclopts import App

from menshen.cli.data_output import Count, Output, progress, refuse_same_file, say, say_table, say_written, warn
from menshen.datasets.reports import stages_behind, write_stage
from menshen.datasets.review.ballots import import_votes
from menshen.datasets.review.ledger import GROUPS, Group, Layout, Ledger
from menshen.datasets.review.outcome import Outcome, conclude
from menshen.datasets.review.packet import render_packets
from menshen.datasets.review.reviewers import ask_endpoint, ask_person
from menshen.datasets.review.tables import funnel_rows, review_sentences
from menshen.errors import InputError, SettingsError
from menshen.files import write_atomically
from menshen.judges.client import ChatClient

app = App(name="review", help="Judge drafts blind: groups a and b, a third for their splits, then a spot check.")


@app.command
def export(
    drafts: Path,
    *,
    group: Group,
    out: Output,
    parts: Count = 1,
    layout: Layout = "grouped",
    seed: int = 0,
    spot_size: Count = 50,
) -> None:
    """Write the samples that still need a group's vote as plain-text packets.

    Args:
        drafts: Samples, steps or an audit log.
        group: Who the packets are for.
        out: A folder for GROUP-01.txt and so on. They replace the group's earlier packets there.
        parts: How many packets to split the samples into.
        layout: Show samples that share a request together, or one at a time.
        seed: Sets the order, and the spot check's draw.
        spot_size: How many agreed samples the spot check draws.
    """
    ledger = Ledger(drafts)
    steps = ledger.issue_ids(group, ledger.pending(group, seed, spot_size), layout, seed)
    packets = render_packets(steps, layout, parts, f"{seed}/{group}")
    for old in out.glob(f"{group}-[0-9]*.txt"):
        if old.read_bytes().startswith(b"Menshen review packet"):
            old.unlink()
    for number, packet in enumerate(packets, 1):
        write_atomically(out / f"{group}-{number:02}.txt", packet)
    say(f"Wrote {len(steps)} calls for group {group} in {len(packets)} packet(s) to {out}.")


@app.command(name="import")
def import_answers(drafts: Path, /, *answers: Path, group: Group, by: str) -> None:
    """Record a packet's answers. Exits 1 while any id is missing, unknown or unanswered.

    Args:
        drafts: The file that the packets were exported from.
        answers: Text files of answers such as "k3f9 A".
        group: The group that answered.
        by: Who or what answered, for the record.
    """
    if not answers:
        raise SettingsError("name the answers: menshen data review import DRAFTS ANSWERS... --group a --by NAME")
    result = import_votes(Ledger(drafts), group, answers, by)
    warn(result.problems, 50)
    say(f"Recorded {result.recorded} votes for group {group}.")
    if result.missing:
        listed = " ".join(result.missing[:50]) + (" ..." if len(result.missing) > 50 else "")
        say(f"Missing {len(result.missing)}: {listed}. Export again for a packet of only these.")
    if result.problems or result.missing:
        sys.exit(1)


@app.command
def ask(drafts: Path, *, group: Group, model: str, workers: Count = 4, seed: int = 0, spot_size: Count = 50) -> None:
    """Let a model vote through its endpoint. Exits 1 if some samples got no vote; run it again for those.

    Args:
        drafts: Samples, steps or an audit log.
        group: The group that the model votes for.
        model: MODEL@URL or dashscope:MODEL.
        workers: Requests in flight at once.
        seed: Sets the order, and the spot check's draw.
        spot_size: How many agreed samples the spot check draws.
    """
    if not ask_group(Ledger(drafts), group, model, workers, seed, spot_size):
        sys.exit(1)


def ask_group(ledger: Ledger, group: Group, model: str, workers: int, seed: int, spot_size: int) -> bool:
    client = ChatClient.from_spec(model, cache_dir=ledger.folder / "cache")
    steps = ledger.pending(group, seed, spot_size, client.model)
    answers = ask_endpoint(ledger, group, steps, client, seed, workers)
    failures = [error for error in progress(answers, len(steps), f"Group {group}") if error]
    warn(failures, 3)
    say(f"Recorded {len(steps) - len(failures)} votes for group {group}; {len(failures)} failed.")
    if unjudged := sum(1 for vote in ledger.votes(group).values() if vote.error):
        say(f"{unjudged} of the group's samples were moderated or got no verdict; they count as votes to drop.")
    return not failures


@app.command
def terminal(drafts: Path, *, group: Group, by: str, seed: int = 0, spot_size: Count = 50) -> None:
    """Vote in person, one sample at a time. Only these votes are recorded as human.

    Args:
        drafts: Samples, steps or an audit log.
        group: The group that you vote for.
        by: Your name, for the record.
        seed: Sets the order, and the spot check's draw.
        spot_size: How many agreed samples the spot check draws.
    """
    if not sys.stdin.isatty():
        raise SettingsError("human votes need a terminal; for answers in a file, use review export and review import")
    ledger = Ledger(drafts)
    cast = ask_person(ledger, group, ledger.pending(group, seed, spot_size), by, input, seed)
    say(f"Recorded {cast} votes for group {group}.")


@app.command
def status(drafts: Path) -> None:
    """Show the funnel so far, and the votes that are still needed.

    Args:
        drafts: The file under review.
    """
    ledger = Ledger(drafts)
    _say_funnel(conclude(ledger))
    say(f"Votes still needed: {_needed(ledger)}.")


@app.command
def finish(drafts: Path, *, out: Output, partial: bool = False) -> None:
    """Write the samples that the review keeps.

    Args:
        drafts: The reviewed file.
        out: Where the kept samples go.
        partial: Drop the drafts that still lack a vote, instead of stopping.
    """
    refuse_same_file(out, drafts)
    ledger = Ledger(drafts)
    outcome = conclude(ledger)
    if (waiting := outcome.facts["funnel"]["unreviewed"]) and not partial:
        raise InputError(f"{waiting} drafts still need votes ({_needed(ledger)}); add --partial to drop them instead")
    write_stage(out, outcome.kept, outcome.facts, outcome.drops, stages_behind(drafts))
    _say_funnel(outcome)
    say_written(out, len(outcome.kept), "samples", outcome.drops)


def _needed(ledger: Ledger) -> str:
    return ", ".join(f"{group} {len(ledger.pending(group))}" for group in GROUPS if group != "spot")


def _say_funnel(outcome: Outcome) -> None:
    say_table(funnel_rows(outcome.facts))
    for sentence in review_sentences(outcome.facts):
        say(sentence)
