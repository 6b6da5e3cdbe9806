"""Fine-tune a chat model, with LoRA or QLoRA, to give the judge's answer."""

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from menshen.errors import InputError, ModelError, SettingsError, needs_extra
from menshen.schema import Sample
from menshen.training.lora_batches import Example, batches, encode
from menshen.training.lora_checkpoint import CHECKPOINT, load_checkpoint, save_adapter, save_checkpoint

with needs_extra("lora"):
    import torch
    from accelerate import Accelerator, DistributedDataParallelKwargs
    from peft import LoraConfig, get_peft_model
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

_WARM_UP = 0.05
_EXPLANATION_WEIGHT = 0.5
"""Of all tokens after the first together, so that a long reason cannot drown the verdict."""


@dataclass(frozen=True)
class LoraOptions:
    base: str
    rank: int
    top_layers: int | None
    epochs: int
    learning_rate: float
    batch_size: int
    max_tokens: int
    qlora: bool
    seed: int


class LoraRun:
    """A run in `folder`, taken up from its checkpoint if it has one. Under `accelerate launch`, one per process."""

    def __init__(self, samples: Sequence[Sample], folder: Path, options: LoraOptions) -> None:
        if Path(options.base).is_dir():
            # The adapter names its base, and is loaded from other working directories.
            options = replace(options, base=str(Path(options.base).resolve()))
        if (folder / "adapter_config.json").exists() and not (folder / CHECKPOINT).exists():
            raise SettingsError(f"{folder} already holds an adapter; choose another --out")
        self._folder, self._options = folder, options
        self._accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)])
        self.is_main: bool = self._accelerator.is_main_process

        examples = _examples(samples, options)
        self.too_long = len(samples) - len(examples)
        self._batches = batches(examples, options.batch_size, options.epochs, options.seed)
        self.steps = len(self._batches)
        digest = hashlib.sha256()
        for example in examples:
            digest.update(repr((example.prompt, example.answer)).encode())
        self._record = {**asdict(options), "data": digest.hexdigest(), "samples": len(examples), "steps": self.steps}

        self._network = _adapted_network(options, self._accelerator.device)
        self._weights = [weight for weight in self._network.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, weight_decay=0)
        self.losses = load_checkpoint(folder, self._record, self._optimizer)
        self._parallel = self._accelerator.prepare_model(self._network)

    def train(self, *, save_every: int, stop_after: int | None, on_step: Callable[[], None]) -> None:
        """Run the remaining steps, or `stop_after` of them, and write the adapter."""
        remaining = self._batches[len(self.losses) :][:stop_after]
        for done, batch in enumerate(remaining, 1):
            self.losses.append(self._step(batch))
            if self.is_main and (len(self.losses) % save_every == 0 or done == len(remaining)):
                save_checkpoint(self._folder, self._record, self.losses, self._optimizer)
            on_step()
        if self.is_main:
            save_adapter(self._folder, self._network, self._record, self.losses)
        self._accelerator.wait_for_everyone()
        self._accelerator.end_training()

    def _step(self, batch: list[Example]) -> float:
        accelerator = self._accelerator
        index, processes = accelerator.process_index, accelerator.num_processes
        share = batch[len(batch) * index // processes : len(batch) * (index + 1) // processes]
        # Gradients are averaged over processes, and one with no share must still take part.
        weight = processes / len(batch) if share else 0.0
        share = share or batch[:1]
        total = torch.zeros((), device=accelerator.device)
        # One sample a pass: nothing is padded, and memory does not grow with the batch.
        for example in share:
            with nullcontext() if example is share[-1] else accelerator.no_sync(self._parallel):
                loss = weight * answer_loss(self._parallel, example, accelerator.device)
                accelerator.backward(loss)
            total += loss.detach()
        mean: float = float(accelerator.reduce(total, "sum")) / processes
        if not math.isfinite(mean + float(torch.nn.utils.clip_grad_norm_(self._weights, 1.0))):
            raise ModelError(f"step {len(self.losses) + 1} diverged; start again with a lower --learning-rate")
        self._optimizer.param_groups[0]["lr"] = self._options.learning_rate * self._schedule(len(self.losses))
        self._optimizer.step()
        self._optimizer.zero_grad()
        return mean

    def _schedule(self, step: int) -> float:
        warm = math.ceil(self.steps * _WARM_UP)
        return min((step + 1) / warm, (self.steps - step) / (self.steps - warm + 1))


def answer_loss(network: Any, example: Example, device: torch.device) -> torch.Tensor:
    """Logits are computed for the answer's tokens only."""
    tokens = torch.tensor([[*example.prompt, *example.answer]], device=device)
    length = len(example.answer)
    logits = network(input_ids=tokens[:, :-1], logits_to_keep=length, use_cache=False).logits[0, -length:]
    losses = torch.nn.functional.cross_entropy(logits.float(), tokens[0, -length:], reduction="none")
    return losses[0] + _EXPLANATION_WEIGHT * losses[1:].sum() / max(length - 1, 1)


def _examples(samples: Sequence[Sample], options: LoraOptions) -> list[Example]:
    try:
        config, tokenizer = AutoConfig.from_pretrained(options.base), AutoTokenizer.from_pretrained(options.base)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load {options.base}: {error}") from error
    if not tokenizer.chat_template:
        raise ModelError(f"{options.base} has no chat template; name an instruction-tuned model")
    longest = min(options.max_tokens, getattr(config, "max_position_embeddings", options.max_tokens))
    encoded = ((sample.label, encode(sample, tokenizer)) for sample in samples)
    # Cutting a prompt could remove the very text that its label rests on.
    kept = [(label, example) for label, example in encoded if len(example.prompt) + len(example.answer) <= longest]
    if missing := {"ALLOW", "BLOCK"} - {label for label, _ in kept}:
        raise InputError(f"no {min(missing)} sample of at most {longest:,} tokens (--max-tokens) is left to train on")
    return [example for _, example in kept]


def _adapted_network(options: LoraOptions, device: torch.device) -> Any:
    on_gpu = device.type == "cuda"
    dtype = torch.bfloat16 if on_gpu and torch.cuda.is_bf16_supported() else torch.float32
    loading: dict[str, Any] = {"dtype": dtype, "use_safetensors": True, "device_map": {"": device}}
    if options.qlora:
        with needs_extra("qlora"):
            import bitsandbytes  # noqa: F401
        loading["quantization_config"] = BitsAndBytesConfig(  # type: ignore[no-untyped-call]
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
    try:
        network: Any = AutoModelForCausalLM.from_pretrained(options.base, **loading)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot load {options.base}: {error}") from error
    if on_gpu:
        network.gradient_checkpointing_enable({"use_reentrant": False})
    torch.manual_seed(options.seed)
    lora = LoraConfig(task_type="CAUSAL_LM", r=options.rank, lora_alpha=2 * options.rank, target_modules="all-linear")
    if options.top_layers and options.top_layers < network.config.num_hidden_layers:
        frozen = range(network.config.num_hidden_layers - options.top_layers)
        lora.exclude_modules = rf".*\.layers\.({'|'.join(map(str, frozen))})\..*"
    return get_peft_model(network, lora).train()
