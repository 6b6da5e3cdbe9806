"""Prometheus metrics. All are counters or histograms, so the sum over workers stays right when one is replaced."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from menshen.schema import Verdict

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """No label holds a client's text, so the number of series is bounded."""

    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self._checks = Counter("menshen_checks", "Verdicts given.", ("verdict", "decided_by"), registry=own)
        self._uncertain = Counter("menshen_uncertain_checks", "Verdicts marked uncertain.", registry=own)
        self._seconds = Histogram("menshen_check_seconds", "Time of one check.", buckets=_SECONDS, registry=own)
        self._requests = Counter("menshen_requests", "Requests answered.", ("route", "status"), registry=own)
        if folder := os.environ.get(SHARED_FOLDER):
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry, folder)  # type: ignore[no-untyped-call]

    def count_check(self, verdict: Verdict) -> None:
        self._checks.labels(verdict.verdict, verdict.decided_by).inc()
        self._uncertain.inc(verdict.uncertain)
        self._seconds.observe(verdict.latency_ms / 1000)

    def count_request(self, route: str, status: int) -> None:
        self._requests.labels(route, status).inc()

    def render(self) -> bytes:
        return generate_latest(self._registry)
