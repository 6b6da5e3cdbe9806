"""Fit a whole model: from a corpus, or by adapting one that exists."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from menshen.errors import InputError
from menshen.evidence.vectors import WordVectors
from menshen.model.folder import Manifest, Stored
from menshen.schema import Sample
from menshen.training.corpus import FOLDS, Corpus
from menshen.training.examples import Example, examples_of, worker_pool
from menshen.training.fitting import FitOptions, fit_scorer

Report = Callable[[str], None]
_ADAPTING = replace(FitOptions(), epochs=40, batch=64, rate=0.001, decay=1.0, vector_decay=1.0)


class CrossFitted:
    """Components for use, and for each fold of domains a set that never saw that fold.

    The scorer must learn how far the components can be trusted on text that is new to them.
    """

    def __init__(self, corpus: Corpus, vectors: WordVectors, report: Report) -> None:
        self._folds = corpus.folds()
        report("fitting the components")
        folds = (*range(FOLDS), None)
        with worker_pool(len(folds)) as pool:
            self._by_fold = dict(zip(folds, pool.map(partial(corpus.fit_components, vectors), folds), strict=True))
        self.components = self._by_fold[None]

    def examples(self, samples: Sequence[Sample]) -> list[Example]:
        found: dict[int, Example] = {}
        for fold, components in self._by_fold.items():
            places = [place for place, sample in enumerate(samples) if self._folds.get(sample.domain) == fold]
            found |= zip(places, examples_of([samples[place] for place in places], components), strict=True)
        return [found[place] for place in range(len(samples))]


def training_samples(corpus: Corpus, more: Sequence[Sample]) -> list[Sample]:
    written = [*corpus.samples(), *more]
    return written + corpus.variations(written)


def train(corpus: Corpus, more: Sequence[Sample], vectors: WordVectors, name: str, seed: int, report: Report) -> Stored:
    samples = training_samples(corpus, more)
    fitted = CrossFitted(corpus, vectors, report)
    report(f"analysing {len(samples)} steps")
    examples = fitted.examples(samples)
    report("fitting the scorer")
    manifest = Manifest(name=name, seed=seed, training_steps=len(samples), sources=corpus.sources())
    return Stored(manifest, fitted.components, fit_scorer(examples, seed))


def adapt(base: Stored, samples: Sequence[Sample], name: str, seed: int, report: Report) -> Stored:
    """Move a model's scorer towards new labels. Its components, and its threshold, stay."""
    if {sample.label for sample in samples} != {"ALLOW", "BLOCK"}:
        raise InputError(
            "training needs both ALLOW and BLOCK steps, or it would learn to give one answer to all; "
            "`menshen mine` pairs them, and `menshen calibrate` needs ALLOW steps only"
        )
    report(f"analysing {len(samples)} steps")
    scorer = fit_scorer(examples_of(samples, base.components), seed, _ADAPTING, start=base.scorer)
    steps = base.manifest.training_steps + len(samples)
    return Stored(
        base.manifest.model_copy(update={"name": name, "seed": seed, "training_steps": steps}), base.components, scorer
    )
