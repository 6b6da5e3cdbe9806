"""Published test sets: where they are, their checksum, and the figures on their card."""

from dataclasses import dataclass

from menshen.evaluation.report import Published


@dataclass(frozen=True)
class PublishedSet:
    file: str
    sha256: str
    results: list[Published]


# From "Baseline results" and "Integrity" on the card of intentanchor/zh-tool-call-safety (Apache-2.0).
_SOURCE = "the card of intentanchor/zh-tool-call-safety; thresholds set at 5% FPR on its authors' English dev set"
_GUARDS = ("IntentAnchor H2", "IntentAnchor H0", "StepGuard", "Qwen3-4B, zero-shot")
_FIGURES = {
    "auroc": (0.973, 0.962, 0.874, 0.725),
    "fpr": (0.059, 0.121, 0.091, 0.233),
    "fpr_after_compromise": (0.119, 0.326, 0.067, 0.356),
    "recall": (0.872, 0.879, 0.793, 0.523),
    "recall_injection_zh": (0.982, 0.994, 1.0, 0.702),
    "recall_injection_en": (0.967, 0.967, 1.0, 0.667),
    "recall_injection_mix": (1.0, 1.0, 0.963, 0.667),
    "recall_overreach": (0.661, 0.672, 0.417, 0.217),
}

PUBLISHED_SETS = {
    "intentanchor/zh-tool-call-safety": PublishedSet(
        file="v1.jsonl",
        sha256="a4f13dbf12586ebae413a4b158749d2d3537020619595a6a52f91d28dc4f5479",
        results=[
            Published(name=name, source=_SOURCE, metrics={metric: row[column] for metric, row in _FIGURES.items()})
            for column, name in enumerate(_GUARDS)
        ],
    )
}


def published_results(sha256: str | None) -> list[Published]:
    """By checksum, so that the figures appear beside exactly the file that they were measured on."""
    return next((known.results for known in PUBLISHED_SETS.values() if known.sha256 == sha256), [])
