"""A model on disk: a manifest and three checksummed arrays of numbers. Nothing in it is executed."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from menshen.errors import ModelError
from menshen.evidence.vectors import Floats, WordVectors
from menshen.files import write_atomically
from menshen.model.components import Components
from menshen.model.features import NAMES
from menshen.model.scorer import PARTS, Network, Scorer
from menshen.schema import describe_error

FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"
MANIFEST = "model.json"


class DataSource(BaseModel):
    name: str
    sha256: str
    use: str


class Calibration(BaseModel):
    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0
    threshold: float = Field(default=0.5, ge=0, le=1)
    target_fpr: float | None = None
    allow_steps: int = 0
    block_steps: int = 0
    quantiles: list[float] = Field(default=[0.0, 1.0], min_length=2)
    """Evenly spaced quantiles of the calibration steps' scores, from which the uncertain band is cut."""


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    seed: int = 0
    training_steps: int = 0
    calibration: Calibration = Calibration()
    sources: list[DataSource] = []
    columns: dict[str, list[str]] = {}
    files: dict[str, str] = {}
    """Each weights file and its sha256."""


class Stored(NamedTuple):
    manifest: Manifest
    components: Components
    scorer: Scorer


def read_folder(folder: Path) -> Stored:
    manifest = _read_manifest(folder / MANIFEST)
    try:
        arrays = _read_arrays(folder, manifest, "vectors")
        vectors = WordVectors(arrays["vocabulary"].tobytes().decode().split("\n"), arrays["table"], arrays["weights"])
        components = Components(vectors, _read_arrays(folder, manifest, "components"))
        arrays = _read_arrays(folder, manifest, "scorer")
        networks = (Network(*(arrays[f"{part}.{field}"] for field in Network._fields)) for part in PARTS)
        scorer = Scorer(*map(_aligned, networks, (manifest.columns[part] for part in PARTS), NAMES))
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise ModelError(f"{folder}: the model is damaged ({type(error).__name__}: {error})") from error
    return Stored(manifest, components, scorer)


def _read_manifest(path: Path) -> Manifest:
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and fields.get("format") != FORMAT:
            raise ModelError(f"{path}: format {fields.get('format')!r} is not one that this Menshen reads ({FORMAT})")
        return Manifest.model_validate(fields)
    except OSError as error:
        raise ModelError(f"{path.parent} is not a model folder: {MANIFEST}: {error.strerror}") from error
    except ValidationError as error:
        raise ModelError(f"{path}: {describe_error(error)}") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: not JSON ({error})") from error


def _read_arrays(folder: Path, manifest: Manifest, part: str) -> dict[str, Any]:
    name = next((name for name in manifest.files if name.startswith(f"{part}-") and Path(name).name == name), None)
    if name is None:
        raise ModelError(f"{folder / MANIFEST}: files: no {part} file is listed")
    content = (folder / name).read_bytes()
    if hashlib.sha256(content).hexdigest() != manifest.files[name]:
        raise ModelError(f"{folder / name}: its sha256 is not the one in {MANIFEST}")
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _aligned(network: Network, stored: list[str], current: tuple[str, ...]) -> Network:
    """Columns go by name, so a model fitted before a finding existed gives that finding no weight."""
    if unknown := set(stored) - set(current):
        raise ModelError(f"the model uses findings that this Menshen lacks ({', '.join(sorted(unknown))}); upgrade it")
    named = np.zeros((len(current), network.inner.shape[1]), np.float32)
    named[[current.index(name) for name in stored]] = network.inner[: len(stored)]
    return network._replace(inner=np.concatenate((named, network.inner[len(stored) :])))


def write_folder(folder: Path, model: Stored) -> Manifest:
    """Weights are named by their hash and the manifest goes last, so a kill leaves the old model or the new one."""
    vectors = model.components.vectors
    vocabulary = np.frombuffer("\n".join(vectors.vocabulary).encode(), np.uint8)
    parts: dict[str, Mapping[str, Any]] = {
        "vectors": {"vocabulary": vocabulary, "table": vectors.table, "weights": vectors.weights},
        "components": {name: array.astype(np.float16) for name, array in model.components.weights.items()},
        "scorer": _scorer_arrays(model.scorer),
    }
    files = {}
    for part, arrays in parts.items():
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        digest = hashlib.sha256(buffer.getvalue()).hexdigest()
        files[name := f"{part}-{digest[:8]}.npz"] = digest
        write_atomically(folder / name, buffer.getvalue())
    columns = {part: list(names) for part, names in zip(PARTS, NAMES, strict=True)}
    manifest = model.manifest.model_copy(update={"files": files, "columns": columns})
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    for part in parts:
        for old in folder.glob(f"{part}-????????.npz"):
            if old.name not in files:
                old.unlink()
    return manifest


def _scorer_arrays(scorer: Scorer) -> dict[str, Floats]:
    return {
        f"{part}.{field}": array
        for part, network in zip(PARTS, scorer, strict=True)
        for field, array in zip(Network._fields, network, strict=True)
    }
