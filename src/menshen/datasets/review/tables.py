"""A review's results as rows and sentences, for the terminal and the card."""

from typing import Any

from menshen.datasets.review.outcome import FATES

_KINDS = {
    "endpoint": "a model, through its endpoint",
    "packet": "imported from a packet",
    "human": "a human, at the terminal",
}


def funnel_rows(facts: dict[str, Any]) -> list[list[object]]:
    """The header, a row for each category, and the total."""
    fates = [fate for fate in FATES if facts["funnel"][fate] or fate not in ("unclear", "unreviewed")]
    counts = [*facts["by_category"].items(), ("all", facts["funnel"])]
    return [
        ["category", "drafts", *(fate.replace("_", ": ") for fate in fates)],
        *([name, sum(row.values()), *(row[fate] for fate in fates)] for name, row in counts),
    ]


def review_sentences(facts: dict[str, Any]) -> list[str]:
    agreement, spot = facts["agreement"], facts["spot_check"]
    lines = [
        f"Group {one['group']}: {one['by']} ({_KINDS[one['kind']]}; {one['layout']} layout), {one['votes']} votes."
        for one in facts["reviewers"]
    ]
    if agreement["n"]:
        kappa = "undefined" if agreement["kappa"] is None else f"{agreement['kappa']:.3f}"
        lines.append(
            f"Groups a and b agreed on {agreement['share']:.1%} of {agreement['n']} drafts; Cohen's kappa {kappa}."
        )
    if not spot["checked"]:
        return [*lines, "No spot check was made."]
    return [*lines, f"Spot check (seed {spot['seed']}): {spot['matched']} of {spot['checked']} agreed samples matched."]
