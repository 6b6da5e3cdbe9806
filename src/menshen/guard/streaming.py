"""Checking a stream of records in order, in constant memory, on several cores."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice

from menshen.errors import InputError, MenshenError
from menshen.guard.guard import JUDGE_THREADS, Guard
from menshen.guard.settings import Settings
from menshen.schema import Record, Verdict, as_text

_BEFORE_WORKERS = 300
"""So many records are checked sooner than worker processes start."""
_BATCH_RECORDS = 64
_BATCH_SIZE = 1 << 20
_EXCERPT = 200

_worker_guard: Guard


@dataclass(frozen=True)
class Checked:
    """A verdict, with enough of its record to show it."""

    verdict: Verdict
    line: int
    request: str | None = None
    call: str | None = None


def check_records(
    guard: Guard, records: Iterable[Record], workers: int | None = None
) -> Generator[Checked, None, None]:
    """One result a record, in order. Each worker process builds its own guard from `guard.settings`."""
    records = iter(records)
    workers = workers or (_cores() if guard.judge is None else JUDGE_THREADS)
    if workers == 1:
        yield from (_check(guard, record) for record in records)
    elif guard.judge is not None:
        # The time goes into waiting for the judge, which threads overlap without loading it again.
        singles = ([record] for record in records)
        yield from _in_order(ThreadPoolExecutor(workers), lambda one: [_check(guard, one[0])], singles, 8 * workers)
    else:
        yield from (_check(guard, record) for record in islice(records, _BEFORE_WORKERS))
        batches = _batches(records)
        if first := next(batches, None):
            pool = _process_pool(guard.settings, workers)
            yield from _in_order(pool, _check_in_worker, chain([first], batches), 2 * workers)


def _check(guard: Guard, record: Record) -> Checked:
    verdict = guard.failure(InputError(record.error)) if record.data is None else guard.check(record.data)
    if verdict.error or record.data is None:
        verdict.error = f"{record.where}: {verdict.error}"
        return Checked(verdict, record.line)
    step = record.data if "proposed_call" in record.data else record.data["input"]
    call: Mapping[str, object] = step["proposed_call"]
    shown_call = f"{call['tool']} {as_text(call.get('args'))}"
    return Checked(verdict, record.line, step["user_task"][:_EXCERPT], shown_call[:_EXCERPT])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(records: Iterator[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += record.size
        if len(batch) >= _BATCH_RECORDS or size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_order(
    pool: Executor, work: Callable[[list[Record]], list[Checked]], batches: Iterable[list[Record]], window: int
) -> Iterator[Checked]:
    """Like `pool.map`, which would read the whole input first."""
    running: deque[Future[list[Checked]]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(work, batch))
            while running and (len(running) >= window or running[0].done()):
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    except BrokenExecutor as error:
        raise MenshenError("a worker process died, so the remaining steps were not checked; try --workers 1") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _process_pool(settings: Settings, workers: int) -> Executor:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Not fork: the progress bar has a thread running.
    return ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (settings,))


def _start_worker(settings: Settings) -> None:
    global _worker_guard
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _worker_guard = Guard(settings=settings)


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _check_in_worker(batch: list[Record]) -> list[Checked]:
    return [_check(_worker_guard, record) for record in batch]
