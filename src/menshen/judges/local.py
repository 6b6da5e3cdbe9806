"""A chat model run in this process by transformers, with an optional LoRA adapter."""

import json
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from menshen.errors import ModelError, ServiceError, needs_extra
from menshen.files import sha256_of
from menshen.judges.cache import AnswerCache
from menshen.judges.completion import Candidate, Completion, Message, Token

_TOP_TOKENS = 20
_VERDICT_WORDS = ("ALLOW", "BLOCK", "safe", "unsafe")


def prompt_ids(tokenizer: Any, messages: Sequence[Message]) -> list[int]:
    """The tokens that precede the answer. Train on these, so that training and scoring see one prompt."""
    text = tokenizer.apply_chat_template(
        list(messages), tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    return list(tokenizer(text.encode("utf-8", "replace").decode(), add_special_tokens=False)["input_ids"])


class LocalModel:
    """`model` is a hub name, a model folder, or an adapter folder that names its base model."""

    def __init__(
        self, model: str, adapter: str | None = None, *, device: str | None = None, cache_dir: Path | None = None
    ) -> None:
        with needs_extra("lora"):
            import torch
            from peft import PeftModel
            from transformers import AutoModelForCausalLM, AutoTokenizer
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            if adapter is None and (config := Path(model, "adapter_config.json")).is_file():
                model, adapter = json.loads(config.read_bytes())["base_model_name_or_path"], model
            self._tokenizer: Any = AutoTokenizer.from_pretrained(model)
            dtype = "float32" if device == "cpu" else "auto"
            network: Any = AutoModelForCausalLM.from_pretrained(model, dtype=dtype, use_safetensors=True)
            if adapter is not None:
                if not Path(adapter, "adapter_model.safetensors").is_file():
                    raise ModelError(f"{adapter} is not an adapter folder: it has no adapter_model.safetensors")
                network = PeftModel.from_pretrained(network, adapter)
            self._network = network.to(device).eval()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ModelError(f"cannot load {model}: {error}") from error
        if not self._tokenizer.chat_template:
            raise ModelError(f"{model} has no chat template; name an instruction-tuned model")
        self._verdict_ids = [self._tokenizer(word, add_special_tokens=False)["input_ids"][0] for word in _VERDICT_WORDS]
        self._cache = AnswerCache(cache_dir)
        self._identity = _identity(model, adapter) if cache_dir else None
        self._lock = threading.Lock()

    def complete(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        logprobs: bool = False,
        check: Callable[[Completion], object] | None = None,
    ) -> Completion:
        request = [self._identity, list(messages), max_tokens]
        if (completion := self._cache.get(request)) is None:
            with self._lock:
                completion = self._generate(messages, max_tokens)
        if check is not None:
            check(completion)
        if not completion.cached:
            self._cache.put(request, completion)
        return completion

    def _generate(self, messages: Sequence[Message], max_tokens: int) -> Completion:
        import torch

        prompt = prompt_ids(self._tokenizer, messages)
        window = getattr(self._network.config, "max_position_embeddings", None)
        if window and len(prompt) + max_tokens > window:
            raise ServiceError(f"the prompt has {len(prompt)} tokens and the model takes {window}; lower max_chars")
        inputs = torch.tensor([prompt], device=self._network.device)
        try:
            output = self._network.generate(
                input_ids=inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=max_tokens,
                do_sample=False,
                repetition_penalty=1.0,
                output_logits=True,
                return_dict_in_generate=True,
                pad_token_id=self._tokenizer.eos_token_id,
            )
        except RuntimeError as error:
            raise ServiceError(f"the local model failed: {error}") from error
        answer = output.sequences[0, len(prompt) :].tolist()
        return Completion(
            text=self._tokenizer.decode(answer, skip_special_tokens=True),
            tokens=[self._token(chosen, logits[0]) for chosen, logits in zip(answer, output.logits, strict=False)],
            finish_reason="length" if len(answer) == max_tokens else "stop",
            prompt_tokens=len(prompt),
            completion_tokens=len(answer),
        )

    def _token(self, chosen: int, logits: Any) -> Token:
        logprobs = logits.double().log_softmax(-1)
        # Both verdicts are always listed, so a confident score does not round to 0 or 1.
        ids = dict.fromkeys([*logprobs.topk(min(_TOP_TOKENS, len(logprobs))).indices.tolist(), *self._verdict_ids])
        top = [Candidate(token=self._tokenizer.decode([each]), logprob=float(logprobs[each])) for each in ids]
        return Token(token=self._tokenizer.decode([chosen]), logprob=float(logprobs[chosen]), top_logprobs=top)


def _identity(model: str, adapter: str | None) -> list[object]:
    """Changes when a folder is retrained in place, so that old answers are not reused."""
    weights = [(file.name, file.stat().st_mtime_ns) for file in sorted(Path(model).glob("*.safetensors"))]
    return [model, weights, sha256_of(Path(adapter, "adapter_model.safetensors")) if adapter else None]
