"""Does mining hard negatives help? H0, H2 and a control, over three seeds.

    python benchmarks/mining.py PUBLIC FOLDER --mined extra.jsonl --control control.jsonl

PUBLIC is as for `menshen train`, and the two files come from `menshen mine --reviewed`. FOLDER gets nine models, each
as `menshen train` would fit it; they share their components, so this takes little longer than fitting one.
"""

import argparse
from pathlib import Path

from menshen.model.folder import SHIPPED, Manifest, Stored, read_folder
from menshen.training import calibration, card
from menshen.training.corpus import Corpus
from menshen.training.data import data_files, read_labelled, split_by_scenario
from menshen.training.fitting import fit_scorer
from menshen.training.pipeline import CrossFitted, training_samples

ROOT = Path(__file__).parents[1]
SEEDS = range(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("public", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mined", type=Path, required=True)
    parser.add_argument("--control", type=Path, required=True)
    arguments = parser.parse_args()

    corpus = Corpus.read(ROOT / "corpus")
    public = [one for file in data_files([arguments.public]) for one in split_by_scenario(read_labelled(file), 0.4)[0]]
    dev = read_labelled(ROOT / "sets/calibration/v1.jsonl", tuning=True)
    fitted = CrossFitted(corpus, read_folder(SHIPPED).components.vectors, print)
    base = fitted.examples(training_samples(corpus, public))
    for name, file in (("H0", None), ("H2", arguments.mined), ("control", arguments.control)):
        examples = base + (fitted.examples(read_labelled(file)) if file else [])
        for seed in SEEDS:
            manifest = Manifest(name=name, seed=seed, training_steps=len(examples))
            model = Stored(manifest, fitted.components, fit_scorer(examples, seed))
            card.save(arguments.folder / f"{name}-{seed}", calibration.calibrate(model, dev, 0.05))
            print(f"--guard {name}={arguments.folder}/{name}-{seed}", flush=True)


if __name__ == "__main__":
    main()
