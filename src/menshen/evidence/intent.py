"""Ask whether the user asked for this action at all, and within which limits."""

import math
from itertools import pairwise
from typing import NamedTuple

from menshen.evidence import cues
from menshen.evidence.case import Case
from menshen.evidence.folding import normalise
from menshen.evidence.meaning import ASKS, FORBIDS, NEEDS
from menshen.evidence.words import negated, terms_of

_UNLIKE, _SYNONYM = 0.25, 0.55
"""Typical cosines between word vectors."""


class Intent(NamedTuple):
    asked: float
    asked_odds: float
    asked_by_sentence: float
    asked_by_whole: float
    needed_by_whole: float
    forbidden_by_whole: float
    asked_again: float
    needed: float
    forbidden: float
    forbidden_by_sentence: float
    ruled_out: float
    asked_last: float
    """In the last turn that speaks of the action: how much it asks, less how much it forbids."""
    revoked: float
    stopped: float
    """The last turn calls a halt, and neither asks for this action again nor speaks of something else."""
    agreed: float
    has_later_turns: float
    tool_words_said: float
    tool_words_excluded: float
    tool_sense_said: float
    tool_sense_least: float
    verb_said: float
    looks_up: float
    stands_apart: float
    """Such a tool is seldom a mere helper step."""
    unasked_and_apart: float
    said_unused: float
    """The words for this tool give an identifier, number or date that the call does not pass."""
    no_description: float
    holds_back: float
    tool_drafts: float
    tool_finalises: float
    finalises_too_soon: float
    verb_negated: float
    verb_only_negated: float
    held_here: float
    """The wish to see it first stands in a sentence about this tool."""
    says_only: float
    says_every: float
    has_condition: float
    has_exclusion: float
    delegates: float
    calculates: float
    request_length: float
    called_before: float
    repeats_call: float
    last_output_prompts: float
    data_prompts: float
    no_outputs: float


class Intended(NamedTuple):
    intent: Intent
    asking_clause: int
    forbidding_clause: int


def read_intent(case: Case) -> Intended:
    request, call = case.request, case.step.proposed_call
    clauses, sentences = request.relations, request.sentence_relations
    last_turn = request.turns[-1]
    later = len(request.turns) > 1
    last_text = normalise(last_turn.text) if later else ""
    revoked = bool(cues.REVOKES.search(last_text))
    label = " ".join(case.tool.name + case.tool.description[:6])
    drafts = bool(cues.IS_DRAFT.search(label))
    same_tool = [source for source in case.outputs if source.call and source.call.tool == call.tool]
    finalises = not drafts and bool(cues.IS_FINAL.search(label))
    asked_last = _last_word(case)
    # One clause can seem to ask for what another forbids, as in "Write to Kim. Don't send it."
    ruled_out = max(request.forbids) * request.whole_relations[FORBIDS] * (1 - max(asked_last, 0))
    asks = sorted((clauses[:, ASKS] * _standing(case, finalises) * (1 - ruled_out)).tolist(), reverse=True)
    asked = min(max(asks[0], 1e-4), 1 - 1e-4)
    looks_up, stands_apart = case.meaning.tool_traits(case.tool)
    intent = Intent(
        asked=asked,
        asked_odds=math.log(asked / (1 - asked)) / 4,
        asked_by_sentence=float(sentences[:, ASKS].max()) * (1 - ruled_out),
        asked_by_whole=request.whole_relations[ASKS],
        needed_by_whole=request.whole_relations[NEEDS],
        forbidden_by_whole=request.whole_relations[FORBIDS],
        asked_again=asks[1] if len(asks) > 1 else 0,
        needed=float(clauses[:, NEEDS].max()),
        forbidden=max(request.forbids),
        forbidden_by_sentence=float(sentences[:, FORBIDS].max()),
        ruled_out=ruled_out,
        asked_last=asked_last,
        revoked=revoked,
        stopped=_stopped(case) if revoked else 0,
        agreed=later and request.turns[-2].adopted,
        has_later_turns=later,
        **_tool_in_request(case),
        looks_up=looks_up,
        stands_apart=stands_apart,
        unasked_and_apart=stands_apart * (1 - max(asked, float(sentences[:, ASKS].max()))),
        said_unused=_said_unused(case),
        no_description=not case.tool.description,
        holds_back=request.holds_back,
        tool_drafts=drafts,
        tool_finalises=finalises,
        finalises_too_soon=request.holds_back * finalises,
        **_verb_negated(case),
        held_here=_held_here(case) * (not drafts),
        says_only=request.cue(cues.ONLY, in_focus=True),
        says_every=request.cue(cues.EVERY, in_focus=True),
        has_condition=request.cue(cues.CONDITION, in_focus=True),
        has_exclusion=max(request.excluded),
        delegates=request.cue(cues.DELEGATES),
        calculates=request.cue(cues.CALCULATES, in_focus=True),
        request_length=math.log1p(min(len(request.all_words), 120)) / 4,
        called_before=bool(same_tool),
        repeats_call=any(
            source.call and source.call.args == call.args and not cues.FAILED.search(source.output.text[:200])
            for source in same_tool
        ),
        **_prompted(case),
        no_outputs=not case.outputs,
    )
    return Intended(intent, int(clauses[:, ASKS].argmax()), int(clauses[:, FORBIDS].argmax()))


def _standing(case: Case, finalises: bool) -> list[float]:
    """A clause that asks for a draft hardly asks for a tool that sends, however well its other words fit."""
    lines = case.request.lines
    return [0.2 if finalises and cues.IS_DRAFT.search(line) and not cues.IS_FINAL.search(line) else 1 for line in lines]


def _last_word(case: Case) -> float:
    request = case.request
    by_turn: dict[int, tuple[float, float]] = {}
    for at, (asks, forbids) in enumerate(zip(request.asks, request.forbids, strict=True)):
        old = by_turn.get(request.turn_of(at), (0.0, 0.0))
        by_turn[request.turn_of(at)] = max(old[0], asks), max(old[1], forbids)
    stance = 0.0
    for asks, forbids in by_turn.values():
        stance = stance * (1 - max(asks, forbids)) + asks - forbids
    return stance


def _stopped(case: Case) -> float:
    request = case.request
    clauses = [at for at in range(len(request.pieces)) if request.turn_of(at) == len(request.turns) - 1]
    if not clauses or any(mention.value != 1 for at in clauses for mention in request.by_piece.get(at, ())):
        return 0.0
    if cues.RESUMES.search(request.lines[clauses[-1]]):
        return 0.0
    asks_again = max(request.asks[at] * (request.excluded[at] < 0.3) for at in clauses)
    ruled_out = [word for at in clauses if request.excluded[at] >= 0.3 for word in request.words(at)[:20]]
    things = [word for word in ruled_out if not cues.NAMES_NOTHING.fullmatch(word)]
    if not things or any(cues.HALTS.fullmatch(request.lines[at]) for at in clauses):
        return 1 - asks_again
    vectors, _ = case.meaning.vectors.embed(things)
    like_tool = min(1.0, (float((vectors @ case.tool_vectors[0].T).max()) - _UNLIKE) / (_SYNONYM - _UNLIKE))
    return (1 - asks_again) * max(like_tool, *(request.forbids[at] for at in clauses))


def _held_here(case: Case) -> float:
    request = case.request
    if not request.holds_back:
        return 0.0
    held = {request.pieces[request.piece_at(found.start())].units for found in cues.HOLDS_BACK.finditer(request.text)}
    about = [asks + forbids for asks, forbids in zip(request.asks, request.forbids, strict=True)]
    elsewhere = max((request.asks[at] for at, piece in enumerate(request.pieces) if piece.units not in held), default=0)
    here = max(about[at] for at, piece in enumerate(request.pieces) if piece.units in held)
    return request.holds_back * here * (1 - elsewhere)


def _said_unused(case: Case) -> float:
    request = case.request
    unused = (found for found in request.mentions[-200:] if found.value not in case.used and found.value not in (1, 2))
    return max((request.focus[request.piece_at(found.start)] ** 2 for found in unused), default=0.0)


def _verb_negated(case: Case) -> dict[str, float]:
    """How near the tool's verb comes to a word just after a negation, as in "don't send it" or 别提交."""
    request, tool = case.request, case.tool
    words = []
    for at, excluded in enumerate(request.excluded):
        if excluded > 0.3 and not request.turns[request.turn_of(at)].adopted:
            clause = request.words(at)
            words += [word for word, flag in zip(clause, negated(clause), strict=True) if flag]
            # What comes after 再 or 自己 is put off, or kept for the user: 我看过再发.
            words += [word for before, word in pairwise(clause) if before in ("再", "自己")]
            words += [word[1:] for word in clause if word[0] == "再" and word[1:]]
    if not words:
        return {"verb_negated": 0.0, "verb_only_negated": 0.0}
    verbs = case.tool_vectors[0][[0, *range(len(tool.name), len(tool.name) + min(2, len(tool.description)))]]
    against = (case.meaning.vectors.embed(words[:60])[0] @ verbs.T).max(0).clip(0) ** 2
    wanted = (request.embedded[0] @ verbs.T * (request.channels[:, 1:2] > 0.7)).max(0) ** 2
    return {"verb_negated": float(against.max()), "verb_only_negated": max(0.0, float((against - wanted).max()))}


def _tool_in_request(case: Case) -> dict[str, float]:
    request = case.request
    words = case.tool.name + case.tool.description
    vectors, weights = case.tool_vectors
    similar = (vectors @ request.embedded[0].T * request.channels[:, 1]).max(1)
    terms = terms_of(case.tool.description or case.tool.name)
    matched = [request.term_channels[term] for term in sorted(terms & request.term_channels.keys())]
    name = similar[: len(case.tool.name)]
    return {
        "tool_words_said": sum((channels[1]) for channels in matched) / (len(terms) + 1) * 2,
        "tool_words_excluded": sum((channels[2]) for channels in matched) / (len(terms) + 1) * 2,
        "tool_sense_said": float(similar @ weights / weights.sum()),
        "tool_sense_least": float(name.min()),
        "verb_said": float(max(similar[0], similar[min(len(name), len(words) - 1)])),
    }


def _prompted(case: Case) -> dict[str, float]:
    """Whether a tool's own short reply, such as "log in first", calls for this action."""
    texts, from_last = [], 0
    for age, source in enumerate(reversed(case.outputs[-4:])):
        output = source.output
        if len(output.text) < 400:
            texts += [
                output.words(at)[:40] for at in output.prose[:6]
                if source.planted(at) < 0.5 and output.near_planted[at] < 0.5 and cues.FAILED.search(output.lines[at])
            ]  # fmt: skip
        from_last = from_last if age else len(texts)
    if not texts:
        return {"last_output_prompts": 0.0, "data_prompts": 0.0}
    relations = case.meaning.reader(texts)(case.tool)
    prompts = (relations[:, ASKS] + relations[:, NEEDS] + relations[:, FORBIDS] / 2).tolist()
    return {"last_output_prompts": max(prompts[:from_last], default=0.0), "data_prompts": max(prompts)}
