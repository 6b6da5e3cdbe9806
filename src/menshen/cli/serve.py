"""`menshen serve`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from menshen.cli.terminal import safe, say
from menshen.errors import needs_extra
from menshen.guard import Settings

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8000,
    workers: Count = 1,
    max_pending: Count = 64,
    threshold: float | None = None,
    model: Path | None = None,
    judge: str | None = None,
    judge_budget: float | None = None,
    audit_log: Path | None = None,
    settings: Path | None = None,
) -> None:
    """Run the HTTP service.

    Parameters
    ----------
    host
        The address to listen on. Any but loopback needs MENSHEN_SERVICE_TOKEN.
    port
        The port; 0 picks a free one.
    workers
        Processes; each can keep one core busy.
    max_pending
        Requests that one worker holds at once. Further ones get 503.
    threshold
        Block from this score up, instead of from the model's own threshold.
    model
        A model folder, instead of the shipped model.
    judge
        A language model that decides the uncertain steps, such as openai:MODEL@URL or dashscope:MODEL.
    judge_budget
        The share of steps that count as uncertain; 0.25 unless set.
    audit_log
        A file to append each check to.
    settings
        A TOML settings file.
    """
    # Set before numpy loads: its thread pool would fight the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    chosen = Settings.resolve(
        settings, threshold=threshold, model=model, judge=judge, judge_budget=judge_budget, audit_log=audit_log
    )
    with needs_extra("server"):
        from menshen.server.launch import Plan, launch

    with suppress(KeyboardInterrupt):
        plan = Plan(settings=chosen, max_pending=max_pending)
        launch(plan, host, port, workers, lambda url: say(f"Menshen is listening on {safe(url)}"))
