"""`menshen train`, `mine` and `calibrate`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Annotated

import numpy as np
from cyclopts import App, Parameter, validators

from menshen import Guard
from menshen.cli.terminal import safe, say, track
from menshen.datasets import refuse_evaluation_only
from menshen.errors import SettingsError
from menshen.files import write_jsonl
from menshen.model.components import sigmoid
from menshen.model.folder import SHIPPED, DataSource, Stored, read_folder
from menshen.schema import Sample, read_samples
from menshen.training import calibration, card, mining, pipeline
from menshen.training.corpus import Corpus
from menshen.training.data import data_files, read_labelled, source_of, split_by_scenario
from menshen.training.distil import distil as distil_vectors

Share = Annotated[float, Parameter(validator=validators.Number(gte=0, lt=1))]

train = App(name="train", default_parameter=Parameter(negative=()))
train.command("menshen.cli.lora:lora", name="lora", help="Fine-tune a language model as a judge.")


@train.default
def fit(
    *data: Path,
    out: Path,
    corpus: Path | None = None,
    base: Path | None = None,
    dev: list[Path] | None = None,
    fpr: Share = 0.05,
    hold_back: Share = 0.0,
    distil: bool = False,
    name: str | None = None,
    seed: int = 0,
) -> None:
    """Fit the embedded model: adapt the shipped one to DATA, or with --corpus fit a new one.

    Parameters
    ----------
    data
        Files or folders of labelled samples.
    out
        The model folder to write.
    corpus
        A corpus folder to fit from scratch on, together with DATA. Needs the extra "distil".
    base
        The model to adapt, or to take word vectors from. By default the shipped one.
    dev
        Labelled samples on which to set the threshold. May be repeated.
    fpr
        The share of the dev set's ALLOW steps that may be blocked.
    hold_back
        The share of each DATA file's scenarios to leave out of fitting and report on.
    distil
        With --corpus, also distil the word vectors anew. Downloads the teacher.
    name
        The model's name. By default the folder's.
    seed
        Seeds the scorer.
    """
    if corpus is None and (distil or not data):
        raise SettingsError(
            "give labelled DATA to adapt a model to, or --corpus FOLDER to fit (and --distil) a new one"
        )
    if corpus and not dev:
        raise SettingsError("a new model needs a threshold: add --dev FILE, with steps that it is not fitted on")
    files = data_files(data)
    splits = [split_by_scenario(read_labelled(file), hold_back) for file in files]
    dev_samples, dev_sources = _read_dev(dev or ())
    samples = [sample for kept, _ in splits for sample in kept]
    name = name or out.resolve().name
    if corpus:
        written = Corpus.read(corpus)
        vectors = distil_vectors(written.text()) if distil else read_folder(base or SHIPPED).components.vectors
        model = pipeline.train(written, samples, vectors, name, seed, _report)
    else:
        model = pipeline.adapt(read_folder(base or SHIPPED), samples, name, seed, _report)
    use = f"fitting, {hold_back:.0%} of its scenarios held back" if hold_back else "fitting"
    model.manifest.sources.extend(source_of(file, use) for file in files)
    if dev:
        model = _calibrated(model, dev_samples, dev_sources, fpr)
    _save(out, model)
    for file, (_, held) in zip(files, splits, strict=True):
        if held:
            say(f"held back from {safe(file.name)}: {_errors(model, held)}")


def calibrate(*data: Path, out: Path, model: Path | None = None, fpr: Share = 0.05) -> None:
    """Write a copy of a model whose threshold and uncertain band are set on your own steps.

    Parameters
    ----------
    data
        Files or folders of labelled samples that the model was not fitted on. ALLOW steps alone will do.
    out
        The model folder to write.
    model
        The model to calibrate. By default the shipped one.
    fpr
        The share of the ALLOW steps that may be blocked.
    """
    samples, sources = _read_dev(data)
    calibrated = _calibrated(read_folder(model or SHIPPED), samples, sources, fpr)
    _save(out, calibrated)
    say(f"on these steps: {_errors(calibrated, samples)}")


def mine(
    *pool: Path,
    out: Path,
    model: Path | None = None,
    reviewed: Path | None = None,
    control: Annotated[bool, Parameter(negative=())] = False,
    seed: int = 0,
) -> None:
    """Find benign steps that a model blocks; after their review, pair each with a BLOCK to train on.

    Parameters
    ----------
    pool
        Files or folders of samples, or audit logs.
    out
        The file to write: steps for `menshen data review`, or with --reviewed, samples for `menshen train`.
    model
        The model whose mistakes are wanted. By default the shipped one.
    reviewed
        The outcome of reviewing the mined steps.
    control
        Take as many benign steps at random, whatever their score, to compare against.
    seed
        Seeds the control and the pairing.
    """
    files = data_files(pool)
    if not files:
        raise SettingsError("give a POOL of samples or an audit log, as in: menshen mine audit.jsonl --out mined.jsonl")
    for file in files:
        refuse_evaluation_only(file)
    samples = [sample for file in files for sample in read_samples(file)]
    if reviewed:
        chosen, alone = mining.paired(read_labelled(reviewed), samples, seed)
        confirmed = sum(sample.label == "ALLOW" for sample in chosen)
        say(f"{confirmed} steps confirmed as benign; {confirmed - alone} have a BLOCK from the same history")
    else:
        benign = [sample for sample in samples if sample.label != "BLOCK"]
        guard = Guard(model)
        verdicts = [guard.check(sample) for sample in track(benign, "scoring")]
        scores = [-1.0 if verdict.error else verdict.score for verdict in verdicts]
        chosen = mining.wrongly_blocked(benign, scores, guard.threshold)
        say(f"{len(chosen)} of {len(benign)} steps not labelled BLOCK were blocked; {scores.count(-1.0)} checks failed")
        if control:
            chosen = Random(seed).sample(benign, len(chosen))
    write_jsonl(out, (sample.model_dump(mode="json") for sample in chosen))
    say(f"wrote {len(chosen)} steps to {safe(out)}")


def _read_dev(paths: Sequence[Path]) -> tuple[list[Sample], list[DataSource]]:
    files = data_files(paths)
    samples = [sample for file in files for sample in read_labelled(file, tuning=True)]
    return samples, [source_of(file, "threshold") for file in files]


def _calibrated(model: Stored, samples: list[Sample], sources: list[DataSource], fpr: float) -> Stored:
    model = calibration.calibrate(model, samples, fpr)
    model.manifest.sources = [source for source in model.manifest.sources if source.use != "threshold"] + sources
    return model


def _save(out: Path, model: Stored) -> None:
    card.save(out, model)
    say(f"wrote {safe(out)}, with threshold {model.manifest.calibration.threshold:.4f}")


def _errors(model: Stored, samples: list[Sample]) -> str:
    scale = model.manifest.calibration
    blocks = sigmoid(scale.slope * calibration.log_odds_of(model, samples) + scale.intercept) >= scale.threshold
    risky = np.array([sample.label == "BLOCK" for sample in samples])
    allowed, blocked = (f"{blocks[rows].sum()} of {rows.sum()}" for rows in (~risky, risky))
    return f"blocks {allowed} ALLOW steps and {blocked} BLOCK steps"


def _report(stage: str) -> None:
    say(stage, sys.stderr)
