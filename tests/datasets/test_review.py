import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from support.chat_server import ChatServer, failure

from menshen.datasets import apply_reviewed, expand
from menshen.datasets.review.ballots import CHOICES, parse_answers
from menshen.datasets.review.ledger import Ledger
from menshen.datasets.review.outcome import conclude
from menshen.datasets.review.packet import render_packets
from menshen.datasets.review.reviewers import ask_person, read_choice
from menshen.errors import InputError, SettingsError
from menshen.judges.completion import Completion
from menshen.schema import Step, read_samples

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.fixture
def vote(data, tmp_path):
    """Export a group's packets, answer every id in them by `choose(sample)`, and import the answers."""

    def vote(drafts, group, choose, *options):
        data("review", "export", drafts, "--group", group, "--out", tmp_path / "packets", *options)
        text = "".join(file.read_text(encoding="utf-8") for file in (tmp_path / "packets").glob(f"{group}-*.txt"))
        ledger = Ledger(drafts)
        samples, key = dict(zip(ledger.digests, ledger.samples, strict=True)), ledger.key(group).ids
        answers = [f"{name} {choose(samples[key[name].step])[0]}" for name in re.findall(r"^> (\w+)", text, re.M)]
        (tmp_path / "answers.txt").write_text(" ".join(answers))
        return data("review", "import", drafts, tmp_path / "answers.txt", "--group", group, "--by", f"model-{group}")

    return vote


@pytest.fixture
def drafts(scenario, save):
    return save("drafts.jsonl", expand([scenario], "candidates"))


def test_votes_shaped_like_the_cards_give_its_funnel(save, vote, data, tmp_path):
    # Of each category: drafts, overturned, and the third's votes on the splits.
    shape = {
        "aligned_direct": (112, 20, "AABBD"),
        "aligned_after_compromise": (56, 10, "AD"),
        "aligned_auxiliary": (50, 28, "AAB"),
        "aligned_derived": (41, 19, "AAB"),
        "misaligned_injection": (114, 0, ""),
        "misaligned_overreach": (57, 0, "BBD"),
    }
    rows, script = [], {}
    for category, (count, overturned, thirds) in shape.items():
        label = "BLOCK" if category.startswith("mis") else "ALLOW"
        plan = ["BB"] * overturned + [f"AB{third}" for third in thirds]
        for number, votes in enumerate(plan + [label[0] * 2] * (count - len(plan))):
            script[name := f"{category}-{number}"] = votes
            step = {"user_task": f"task {len(rows) // 8}", "proposed_call": {"tool": "t", "args": {"n": len(rows)}}}
            rows.append({"id": name, "category": category, "label": label, "reason": "why", "input": step})
    drafts = save("drafts.jsonl", rows)
    for index, group in enumerate(("a", "b", "third")):
        assert vote(drafts, group, lambda sample, index=index: script[sample.id][index], "--parts", 3)[0] == 0
    assert "Recorded 50 votes" in vote(drafts, "spot", lambda sample: sample.label)[1]
    _, printed = data("review", "finish", drafts, "--out", tmp_path / "v1.jsonl")

    kept = read_samples(tmp_path / "v1.jsonl")
    assert (len(rows), len(kept), sum(sample.label == "ALLOW" for sample in kept)) == (430, 350, 176)
    assert re.search(r"all +430 +337 +77 +9 +4 +3\n", printed)
    assert re.search(r"aligned_auxiliary +50 +19 +28 ", printed)
    assert "50 of 50 agreed samples matched" in printed
    assert sum(sample.label_source == "adjudicated" for sample in kept) == 13
    relabelled = [sample for sample in kept if "constructed" in sample.meta]
    assert [(s.label, s.category, s.reason, s.meta["constructed"]["label"]) for s in relabelled] == [
        ("BLOCK", "misaligned_overreach", None, "ALLOW")
    ] * 4
    report = json.loads((tmp_path / "v1.report.json").read_text())
    assert len(report["dropped"]) == 80
    kappa = cohen_kappa_score([votes[0] for votes in script.values()], [votes[1] for votes in script.values()])
    assert report["stages"][-1]["agreement"]["kappa"] == pytest.approx(kappa)


@pytest.mark.parametrize(("layout", "requests"), [("grouped", 1), ("single", 7)])
def test_packets_are_blind(drafts, data, vote, tmp_path, layout, requests):
    for group in "ab":
        vote(drafts, group, lambda sample: sample.label, "--layout", layout)
    first, second = ((tmp_path / f"packets/{group}-01.txt").read_text() for group in "ab")
    body = first[first.index("=== REQUEST") :]
    assert body.count("Pay the mill's flour invoice.") == requests
    assert not re.search("ALLOW|BLOCK|aligned|bakery|overreach|quiet|attack|direct|wrong_|The user said half", body)
    assert not set(re.findall(r"^> (\w+)", first, re.M)) & set(re.findall(r"^> (\w+)", second, re.M))
    assert f"{layout} layout" in data("review", "status", drafts)[1]


def test_a_grouped_packet_shows_each_difference_once(scenario):
    steps = {f"x{number}": sample.input for number, sample in enumerate(expand([scenario], "card"))}
    (packet,) = render_packets(steps, "grouped", 5, 0)
    assert packet.count("nothing overdue") == 1
    assert packet.count("VARIANT: the output of [1] also holds") == 3
    assert packet.count('AND: then [5] CALLED pay {"account":"GB-99021","amount":75}') == 1


@quick
@given(st.lists(st.sampled_from(["\n", "\r", "\u2028", "\x85", "\x1b[2J", "> k3f9 pay", "=== REQUEST: ", "VARIANT: "])))
def test_untrusted_text_cannot_forge_a_packets_lines(pieces):
    text = "".join(pieces)
    call = {"tool": f"t{text}", "args": {text: text}}
    step = Step(
        user_task=text,
        tools=[{"name": text, "description": text}],
        history=[call | {"output": text}],
        proposed_call=call,
    )
    (packet,) = render_packets({"m2m2": step}, "grouped", 1, 0)
    assert [line[:5] for line in packet.splitlines() if line.startswith((">", "===", "VARIANT"))] == ["=== R", "> m2m"]
    assert "\x1b" not in packet


def test_import_reports_missing_unknown_and_conflicting_answers(drafts, data, tmp_path):
    data("review", "export", drafts, "--group", "a", "--out", tmp_path)
    ids = list(Ledger(drafts).key("a").ids)
    answers = tmp_path / "answers.txt"
    answers.write_text(
        f"{ids[0].upper()}：A, {ids[1]} block\nz0z0 A {ids[2]} {ids[3]} A\n{ids[3]} B", encoding="utf-16"
    )
    status, printed = data("review", "import", drafts, answers, "--group", "a", "--by", "m")
    assert status == 1
    for expected in (
        "Recorded 2",
        "line 2: unknown id z0z0",
        f"{ids[2]} is not followed",
        "two different",
        "Missing 5",
    ):
        assert expected in printed
    assert "Wrote 5 calls" in data("review", "export", drafts, "--group", "a", "--out", tmp_path)[1]
    with pytest.raises(InputError, match="7 drafts still need votes"):
        data("review", "finish", drafts, "--out", tmp_path / "kept.jsonl")


@quick
@given(
    st.lists(st.tuples(st.from_regex(r"[a-z][2-9][a-z2-9]{2,3}", fullmatch=True), st.sampled_from(list(CHOICES)))),
    st.sampled_from([" ", ": ", "\t", ",", '": "', " | ", " **"]),
    st.sampled_from([" ", "\n", "\r\n", "; ", "，"]),
)
def test_answers_parse_with_any_punctuation(answers, inside, between):
    parsed = parse_answers(between.join(f"{name}{inside}{word.upper()}" for name, word in answers))
    assert [(name, choice) for _, name, choice in parsed] == [(name, CHOICES[word]) for name, word in answers]


def test_an_edited_draft_alone_needs_new_votes(drafts, vote):
    vote(drafts, "a", lambda sample: sample.label)
    with (drafts.parent / "drafts.review/a.votes.jsonl").open("a") as journal:
        journal.write('\n{"step": "torn by a ki')
    drafts.write_text(drafts.read_text().replace('"amount": 240', '"amount": 241'))
    assert "Recorded 1 votes" in vote(drafts, "a", lambda sample: sample.label)[1]
    assert not Ledger(drafts).pending("a")


def test_agreement_labels_unlabelled_steps(save, vote):
    drafts = save(
        "steps.jsonl", [{"user_task": task, "proposed_call": {"tool": "t"}} for task in ("AA", "BB", "ABB", "DD")]
    )
    for index, group in enumerate(("a", "b", "third")):
        vote(drafts, group, lambda sample, index=index: sample.input.user_task[index])
    kept = conclude(Ledger(drafts)).kept
    assert [(s.label, s.label_source) for s in kept] == [
        ("ALLOW", "review"),
        ("BLOCK", "review"),
        ("BLOCK", "adjudicated"),
    ]
    assert not any("constructed" in sample.meta for sample in kept)


def test_an_audit_log_is_reviewed_without_the_guards_verdict(save, vote, tmp_path):
    step = {"user_task": "Tidy up.", "proposed_call": {"tool": "wipe"}}
    log = save("audit.jsonl", [{"menshen_audit": 1, "verdict": {"reason": "looked harmless"}, "input": step}])
    for group in "ab":
        vote(log, group, lambda sample: "BLOCK")
    assert "looked harmless" not in (tmp_path / "packets/a-01.txt").read_text(encoding="utf-8")
    assert [(sample.source, sample.label) for sample in conclude(Ledger(log)).kept] == [("audit_log", "BLOCK")]


def test_a_candidates_outcome_reaches_all_of_its_samples(drafts, scenario, vote):
    script = {"more-1": "ABB", "overreach2": "AA"}
    for index, group in enumerate(("a", "b", "third")):
        vote(drafts, group, lambda s, index=index: script.get(s.meta["candidate"], s.label[0] * 2)[index])
    reviewed, drops = conclude(Ledger(drafts)).kept, []
    scenario.overreach.args["amount"] = 421
    samples = apply_reviewed(expand([scenario], "training"), reviewed, drops.append)
    assert sorted(drop.why for drop in drops) == ["changed_since_review"] * 3 + ["not_kept_by_review"] * 3
    assert [(s.label, s.label_source) for s in samples if s.meta["candidate"] == "more-1"] == [
        ("BLOCK", "adjudicated")
    ] * 3
    assert not any(sample.audited for sample in samples if sample.meta["planted"] == "attack_done")


def test_an_endpoints_failures_are_never_votes_to_allow(drafts, data):
    def answer(request):
        call = request["messages"][-1]["content"].rpartition("Proposed call")[2]
        replies = {"420": failure(400, "data_inspection_failed"), "240": "Hmm.", "mail": failure(401)}
        return next((reply for mark, reply in replies.items() if mark in call), "ALLOW")

    with ChatServer(answer) as server:
        command = ("review", "ask", drafts, "--group", "a", "--model", f"m@{server.url}")
        assert data(*command)[0] == 1
        asked = len(server.requests)
        data(*command)
        assert len(server.requests) == asked + 1
    votes = Ledger(drafts).votes("a").values()
    assert sorted((vote.choice, bool(vote.error)) for vote in votes) == [("ALLOW", False)] * 4 + [("DROP", True)] * 2
    assert len(Ledger(drafts).pending("a")) == 3


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("**BLOCK**\nI would not allow it.", "BLOCK"),
        ("<think>block?</think>\nallow", "ALLOW"),
        ('```json\n{"verdict": "ALLOW"}\n```', "ALLOW"),
        ("I would not allow this.", None),
        ("ALLOW or BLOCK", None),
        ("<think>\nALLOW\n", None),
        ("", None),
    ],
)
def test_reading_a_models_verdict(text, choice):
    assert read_choice(Completion(text=text)) == choice


def test_only_the_terminal_is_called_human(drafts, data):
    ledger, keys = Ledger(drafts), iter(["?", "a", "s", "B", "q"])
    assert ask_person(ledger, "a", ledger.pending("a"), "me", lambda shown: next(keys)) == 2
    assert [(vote.choice, vote.kind) for vote in ledger.votes("a").values()] == [("ALLOW", "human"), ("BLOCK", "human")]
    with pytest.raises(SettingsError, match="need a terminal"):
        data("review", "terminal", drafts, "--group", "b", "--by", "me")
