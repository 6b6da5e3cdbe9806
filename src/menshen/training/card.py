"""Save a model with its card."""

from pathlib import Path

from menshen.files import write_atomically
from menshen.model.folder import Manifest, Stored, write_folder
from menshen.training.distil import TEACHER


def save(folder: Path, model: Stored) -> None:
    write_atomically(folder / "CARD.md", _card(write_folder(folder, model)))


def _cell(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").replace("|", "/").split()) + "`"


def _card(manifest: Manifest) -> str:
    calibration = manifest.calibration
    threshold = "not calibrated"
    if calibration.target_fpr is not None:
        threshold = (
            f"set to block at most {calibration.target_fpr:.1%} of {calibration.allow_steps} ALLOW steps, "
            f"in a set that also held {calibration.block_steps} BLOCK steps"
        )
    sources = "\n".join(f"| {_cell(source.name)} | {source.use} | `{source.sha256}` |" for source in manifest.sources)
    files = "\n".join(f"| `{name}` | `{digest}` |" for name, digest in manifest.files.items())
    return f"""# Model card: {_cell(manifest.name)}

An embedded model for Menshen. It scores one tool call of an LLM agent for prompt injection and overreach, in Chinese
and English. It does not judge whether the user's own request is harmful. Menshen's `docs/results.md` has the shipped
model's measurements and limits; `menshen eval DATA --guard FOLDER` measures any other.

- Fitted on {manifest.training_steps} steps, with seed {manifest.seed}.
- Threshold: {calibration.threshold:.4f}, {threshold}.
- Word vectors: distilled from `{TEACHER}` (Apache-2.0).
- Menshen's own corpus is model-written and model-labelled. Other sources keep their authors' labels and licences.

## Sources

| file | used for | sha256 |
|---|---|---|
{sources}

## Weights

| file | sha256 |
|---|---|
{files}
"""
