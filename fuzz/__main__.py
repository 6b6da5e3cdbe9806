"""python -m fuzz TARGET [LIBFUZZER_OPTION]..."""

import sys
from pathlib import Path
from random import Random

import atheris

from fuzz.mutation import mutate

with atheris.instrument_imports(include=["menshen"]):
    import menshen.model  # noqa: F401 (the guard would import it later, without coverage)
    from fuzz.seeds import seeds
    from fuzz.targets import TARGETS


def either_mutation(data: bytes, max_size: int, seed: int) -> bytes:
    random = Random(seed)
    return mutate(data, random)[:max_size] if random.random() < 0.6 else atheris.Mutate(data, max_size)


def main() -> None:
    if len(sys.argv) < 2 or (name := sys.argv[1]) not in TARGETS:
        sys.exit(f"usage: {__doc__}\ntargets: {', '.join(TARGETS)}")
    folder = Path("runs", "fuzz", name)
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = sys.argv[2:]
    inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
    defaults = ["-max_total_time=40", "-max_len=20000", "-len_control=0", "-timeout=10", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], *defaults, *options, *inputs], TARGETS[name], custom_mutator=either_mutation)
    atheris.Fuzz()


main()
