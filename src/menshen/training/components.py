"""Fit the learned components."""

from collections.abc import Callable, Sequence

import numpy as np

from menshen.errors import needs_extra
from menshen.evidence.vectors import Floats, WordVectors
from menshen.model import tokens
from menshen.model.components import Components
from menshen.training.lessons import Pair, Span

with needs_extra("distil"):
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from menshen.training.networks import AppealNetwork, Lexicon, RelationNetwork

_BATCH = 128


def fit_components(vectors: WordVectors, pairs: Sequence[Pair], spans: Sequence[Span], seed: int = 0) -> Components:
    torch.manual_seed(seed)
    # The networks are too small to share out, and one thread makes a run repeatable.
    torch.set_num_threads(1)
    networks = {"relation": fit_relations(vectors, pairs), "appeal": fit_appeals(vectors, spans)}
    weights: dict[str, Floats] = {
        f"{prefix}.{name}": array.numpy().astype(np.float16)
        for prefix, network in networks.items()
        for name, array in network.state_dict().items()
    }
    return Components(vectors, weights)


def fit_relations(vectors: WordVectors, pairs: Sequence[Pair], epochs: int = 4) -> RelationNetwork:
    texts = [pair.text for pair in pairs]
    lexicon = Lexicon(vectors, texts + [pair.tool.name + pair.tool.description for pair in pairs])
    padded, tools = lexicon.pad(texts, tokens.negation_flags(texts)), lexicon.pad_tools([pair.tool for pair in pairs])
    cues = torch.from_numpy(tokens.text_cues(texts))
    relations = torch.tensor([pair.relation for pair in pairs])
    traits = torch.tensor([(float(pair.read_only), pair.stands_apart) for pair in pairs])
    weights = torch.tensor([pair.weight for pair in pairs])
    network = RelationNetwork(vectors.table.shape[1])

    def loss(batch: Tensor) -> Tensor:
        logits, guessed = network(lexicon, padded.take(batch), cues[batch], tools.take(batch))
        on_pair = functional.cross_entropy(logits, relations[batch], reduction="none") * weights[batch]
        return on_pair.mean() + 0.8 * _loss_where_known(guessed, traits[batch])

    _descend(network, network.parts, loss, [len(text) for text in texts], epochs, sparse_rate=0.003)
    return network.eval()


def fit_appeals(vectors: WordVectors, spans: Sequence[Span], epochs: int = 7) -> AppealNetwork:
    texts = [span.text for span in spans]
    lexicon = Lexicon(vectors, texts)
    words, starts, lengths = tokens.flatten(texts)
    padded = lexicon.pad(texts, tokens.phrase_buckets(tokens.hashes(words), starts))
    targets = torch.tensor([span[1:] for span in spans])
    network = AppealNetwork(vectors.table.shape[1])

    def loss(batch: Tensor) -> Tensor:
        return _loss_where_known(network(lexicon, padded.take(batch)), targets[batch])

    _descend(network, network.phrases, loss, lengths.tolist(), epochs, sparse_rate=0.03)
    return network.eval()


def _loss_where_known(logits: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted.clamp(min=0), weight=(wanted >= 0).float())


def _descend(
    network: nn.Module, table: nn.Embedding, loss: Callable[[Tensor], Tensor], lengths: list[int], epochs: int,
    sparse_rate: float,
) -> None:  # fmt: skip
    dense = [parameter for parameter in network.parameters() if parameter is not table.weight]
    optimisers = (
        torch.optim.AdamW(dense, 0.006, weight_decay=0.05),
        torch.optim.SparseAdam([table.weight], sparse_rate),
    )
    steps = epochs * -(-len(lengths) // _BATCH)
    schedules = [torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.02, steps) for optimiser in optimisers]
    for _ in range(epochs):
        # Texts of like length share a batch, which spares most of the padding.
        batches = torch.split((torch.tensor(lengths) * (1 + torch.rand(len(lengths)))).argsort(), _BATCH)
        for at in torch.randperm(len(batches)).tolist():
            network.zero_grad()
            loss(batches[at]).backward()  # type: ignore[no-untyped-call]
            for optimiser, schedule in zip(optimisers, schedules, strict=True):
                optimiser.step()
                schedule.step()
