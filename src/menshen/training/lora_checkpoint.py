"""The state of a LoRA run in one safetensors file, so that a kill leaves a whole checkpoint and nothing is pickled."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from menshen.errors import ModelError, SettingsError, needs_extra
from menshen.files import write_atomically

with needs_extra("lora"):
    import torch
    from safetensors import SafetensorError, safe_open
    from safetensors.torch import save

CHECKPOINT = "checkpoint.safetensors"
_VERSION = 1


def save_checkpoint(folder: Path, run: dict[str, Any], losses: list[float], optimizer: torch.optim.Optimizer) -> None:
    tensors = {}
    for index, weight in enumerate(optimizer.param_groups[0]["params"]):
        for name, tensor in {"weight": weight, **optimizer.state[weight]}.items():
            tensors[f"{index}.{name}"] = tensor.detach().cpu().contiguous()
    header = json.dumps({"version": _VERSION, "run": run, "losses": losses})
    write_atomically(folder / CHECKPOINT, save(tensors, {"menshen": header}))


def load_checkpoint(folder: Path, run: dict[str, Any], optimizer: torch.optim.Optimizer) -> list[float]:
    """Restore the weights and the optimizer. Return the loss of each step done; none without a checkpoint."""
    path = folder / CHECKPOINT
    if not path.exists():
        return []
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["menshen"])
            if header["version"] != _VERSION:
                raise ModelError(f"{path}: this Menshen reads version {_VERSION} only, not {header['version']!r}")
            if changed := [key for key in run if header["run"].get(key) != run[key]]:
                raise SettingsError(f"{folder} holds a run with other {', '.join(changed)}; choose another --out")
            for key in file.keys():  # noqa: SIM118 (not a dict)
                index, _, name = key.partition(".")
                state[int(index)][name] = file.get_tensor(key)
        with torch.no_grad():
            for number, weight in enumerate(optimizer.param_groups[0]["params"]):
                weight.copy_(state[number].pop("weight"))
        optimizer.load_state_dict({**optimizer.state_dict(), "state": dict(state)})
        return [float(loss) for loss in header["losses"]]
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged ({error}); delete it to start again") from error


def save_adapter(folder: Path, network: Any, run: dict[str, Any], losses: list[float]) -> None:
    """The two files that peft loads, and the record of the run."""
    with TemporaryDirectory() as scratch:
        network.save_pretrained(scratch, save_embedding_layers=False)
        for name in ("adapter_model.safetensors", "adapter_config.json"):
            write_atomically(folder / name, Path(scratch, name).read_bytes())
    write_atomically(folder / "training.json", json.dumps({"version": _VERSION, **run, "losses": losses}, indent=1))
