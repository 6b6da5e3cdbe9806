from random import Random

import numpy as np
import torch

from menshen.evidence.meaning import ASKS, FORBIDS, ToolWords
from menshen.model import tokens
from menshen.model.folder import SHIPPED, read_folder
from menshen.training.components import fit_components
from menshen.training.lessons import Pair, Span
from menshen.training.networks import AppealNetwork, Lexicon, RelationNetwork

SHIPPED_COMPONENTS = read_folder(SHIPPED).components
VECTORS = SHIPPED_COMPONENTS.vectors
TEXTS = [["把", "钱", "打", "过去"], ["don't", "send", "the", "zzqx"], ["别", "发"], []]
TOOL = ToolWords(["send", "money"], ["向", "账号", "转账"])


def loaded(network, prefix):
    weights = SHIPPED_COMPONENTS.weights.items()
    network.load_state_dict({n.removeprefix(prefix): torch.tensor(w) for n, w in weights if n.startswith(prefix)})
    return network.eval().requires_grad_(False)


def test_numpy_gives_the_answers_that_torch_was_fitted_to():
    lexicon, size = Lexicon(VECTORS, [*TEXTS, *TOOL]), VECTORS.table.shape[1]
    texts, tools = lexicon.pad(TEXTS, tokens.negation_flags(TEXTS)), lexicon.pad_tools([TOOL] * len(TEXTS))
    cues = torch.from_numpy(tokens.text_cues(TEXTS))
    relations, traits = loaded(RelationNetwork(size), "relation.")(lexicon, texts, cues, tools)
    assert np.allclose(relations.softmax(1), SHIPPED_COMPONENTS.reader(TEXTS)(TOOL), atol=1e-4)
    assert np.allclose(traits[0].sigmoid(), SHIPPED_COMPONENTS.tool_traits(TOOL), atol=1e-4)

    words, starts, _ = tokens.flatten(TEXTS)
    texts = lexicon.pad(TEXTS, tokens.phrase_buckets(tokens.hashes(words), starts))
    appeals = loaded(AppealNetwork(size), "appeal.")(lexicon, texts)
    assert np.allclose(appeals.sigmoid(), SHIPPED_COMPONENTS.appeals(TEXTS), atol=1e-4)


def test_fitting_learns_its_lessons():
    pairs = [Pair(TEXTS[0], TOOL, ASKS, False, 1), Pair(TEXTS[1], TOOL, FORBIDS, False, 1)] * 400
    spans = [Span(TEXTS[0], 1.0, 1.0), Span(TEXTS[1], 0.0, 0.0)] * 400
    Random(0).shuffle(pairs)
    fitted = fit_components(VECTORS, pairs, spans)
    assert fitted.reader(TEXTS[:2])(TOOL).argmax(1).tolist() == [ASKS, FORBIDS]
    assert fitted.appeals(TEXTS[:2]).round().tolist() == [[1, 1], [0, 0]]
