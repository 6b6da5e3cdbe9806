"""`menshen train lora`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

from cyclopts import Parameter, validators

from menshen.cli.terminal import progress, safe, say
from menshen.errors import SettingsError
from menshen.files import write_jsonl
from menshen.training.data import data_files, read_labelled, split_by_scenario

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
OptionalCount = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


def lora(
    *data: Path,
    out: Path,
    base: str = "Qwen/Qwen3-4B-Instruct-2507",
    rank: Count = 16,
    top_layers: OptionalCount = None,
    epochs: Count = 2,
    learning_rate: Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))] = 2e-4,
    batch_size: Count = 16,
    max_tokens: Count = 4096,
    qlora: Annotated[bool, Parameter(negative=())] = False,
    hold_back: Annotated[float, Parameter(validator=validators.Number(gte=0, lt=1))] = 0.0,
    save_every: Count = 50,
    stop_after: OptionalCount = None,
    seed: int = 0,
) -> None:
    """Fine-tune a language model as a judge. Run the same command again to resume.

    Parameters
    ----------
    data
        Files or folders of labelled samples.
    out
        The adapter folder to write.
    base
        An instruction-tuned model: a Hugging Face name or a folder.
    rank
        The LoRA rank.
    top_layers
        Adapt only this many of the last layers, which is quicker. By default all.
    epochs
        Passes over the data.
    learning_rate
        The peak learning rate.
    batch_size
        Samples in one optimizer step, over all GPUs together.
    max_tokens
        Samples longer than this are left out, which bounds memory.
    qlora
        Hold the base in 4 bits. Needs the extra "qlora".
    hold_back
        The share of scenarios to leave out of training and write to OUT/held-back.jsonl.
    save_every
        Steps between checkpoints.
    stop_after
        Save and stop after this many more steps.
    seed
        Seeds the adapter and the order of the samples.
    """
    samples = [sample for file in data_files(data) for sample in read_labelled(file)]
    if not samples:
        raise SettingsError("name at least one file of labelled samples; `menshen data expand` writes one")
    kept, held = split_by_scenario(samples, hold_back)

    from menshen.training.lora import LoraOptions, LoraRun

    options = LoraOptions(base, rank, top_layers, epochs, learning_rate, batch_size, max_tokens, qlora, seed)
    run = LoraRun(kept, out, options)
    tell = say if run.is_main else lambda line: None
    if run.is_main:
        out.mkdir(parents=True, exist_ok=True)
        if held:
            write_jsonl(out / "held-back.jsonl", (sample.model_dump(exclude_unset=True) for sample in held))
    tell(f"Training on {len(kept) - run.too_long:,} samples; {run.too_long:,} too long, {len(held):,} held back.")
    if run.losses:
        tell(f"Resuming after step {len(run.losses):,}.")
    with progress("Training", run.steps, show=run.is_main) as advance:
        advance(len(run.losses))

        def on_step() -> None:
            advance(1)
            if len(run.losses) % save_every == 0:
                tell(f"Step {len(run.losses):,} of {run.steps:,}: loss {fmean(run.losses[-save_every:]):.3f}")

        run.train(save_every=save_every, stop_after=stop_after, on_step=on_step)
    if len(run.losses) < run.steps:
        tell(f"Stopped after step {len(run.losses):,} of {run.steps:,}. Run the command again to go on.")
    else:
        tell(f"Wrote {safe(out)}. Load it as the judge local:{safe(out)},max_tokens=1")
