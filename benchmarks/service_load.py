"""Start `menshen serve` on loopback, keep it busy, and report checks a second, errors and memory over time.

    python benchmarks/service_load.py --seconds 600 --clients 32 --workers 2

The clients run in this process and share the machine's cores with the service. Each request adds its own number to
every tool output, so that no analysis comes from the cache; --cached sends the steps as they are. Needs psutil.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import quantiles

import psutil

from menshen import bundled
from menshen.client import TOKEN_VARIABLE
from menshen.schema import PastCall, as_text, read_samples

HOST = "127.0.0.1"
NUMBER = "@@NUMBER@@"
REQUEST_SECONDS = 30
WARM_UP_SECONDS = 3


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)


def requests(data: str, cached: bool) -> Iterator[bytes]:
    bodies = []
    for sample in read_samples(bundled.path(data) if data in bundled.names() else data):
        for entry in sample.input.history:
            if isinstance(entry, PastCall) and not cached:
                entry.output = with_number(as_text(entry.output))
        bodies.append(sample.input.model_dump_json(exclude_unset=True).encode())
    for number, template in enumerate(itertools.cycle(bodies)):
        body = template.replace(NUMBER.encode(), b"%d" % number)
        yield b"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def with_number(output: str) -> str:
    """JSON stays JSON, so that it is parsed as usual."""
    if output.startswith('{"'):
        return f'{{"n": {NUMBER}, {output[1:]}'
    return f'[{{"n": {NUMBER}}}, {output[1:]}' if output.startswith("[{") else f"{output}\nn: {NUMBER}"


async def client(port: int, source: Iterator[bytes], tally: Tally) -> None:
    """Bare HTTP on a kept connection: a client library would take more of the cores than the service."""
    streams = None
    try:
        for request in source:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    reader, writer = streams = streams or await asyncio.open_connection(HOST, port)
                    writer.write(request)
                    head = await reader.readuntil(b"\r\n\r\n")
                    body = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                if b"connection: close" in head.lower():
                    writer.close()
                    streams = None
                status = int(head.split()[1])
                if status != 200 or json.loads(body)["error"]:
                    tally.errors[f"HTTP {status}" if status != 200 else "failed check"] += 1
                else:
                    tally.latencies.append(time.perf_counter() - started)
            except (OSError, EOFError) as error:
                tally.errors[type(error).__name__] += 1
                streams = None
                await asyncio.sleep(0.1)
    finally:
        if streams:
            streams[1].close()


def megabytes(service: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in (service, *service.children(recursive=True))) / 1e6


async def measure(port: int, service: psutil.Process, options: argparse.Namespace) -> int:
    source, tally = requests(options.data, options.cached), Tally()
    # Workers that are still loading accept no connection, which would understate the first row.
    waited = time.monotonic()
    while time.monotonic() - waited < 60 and not await is_idle(service):
        pass
    clients = [asyncio.create_task(client(port, source, tally)) for _ in range(options.clients)]
    await asyncio.sleep(WARM_UP_SECONDS)
    tally.latencies.clear()
    print(f"{'seconds':>8} {'checks/s':>9} {'median ms':>10} {'p99 ms':>8} {'errors':>7} {'RSS MB':>7}")
    started = previous = time.monotonic()
    checks = 0
    for row in range(1, options.rows + 1):
        await asyncio.sleep(started + options.seconds * row / options.rows - time.monotonic())
        now, latencies, tally.latencies = time.monotonic(), tally.latencies, []
        cuts = quantiles(latencies, n=100, method="inclusive") if len(latencies) > 1 else [float("nan")] * 99
        speed = f"{len(latencies) / (now - previous):9.0f} {cuts[49] * 1000:10.1f} {cuts[98] * 1000:8.1f}"
        print(f"{now - started:8.0f} {speed} {tally.errors.total():7} {megabytes(service):7.0f}", flush=True)
        checks, previous = checks + len(latencies), now
    for task in clients:
        if task.done():
            task.result()  # A client that crashed must not pass for a quiet one.
        task.cancel()
    print(f"{checks:,} checks, {checks / (previous - started):.0f} a second; errors: {dict(tally.errors) or 'none'}")
    return int(bool(tally.errors) or not checks)


async def is_idle(service: psutil.Process) -> bool:
    def busy_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in (service, *service.children(recursive=True)))

    before = busy_seconds()
    await asyncio.sleep(1)
    return busy_seconds() - before < 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rows", type=int, default=10, help="lines of the report")
    parser.add_argument("--data", default="zh-core", help="a bundled set or a file of steps")
    parser.add_argument("--cached", action="store_true")
    options = parser.parse_args()
    command = [sys.executable, "-c", "from menshen.cli import main; main()", "serve", "--host", HOST, "--port", "0"]
    command += ["--workers", str(options.workers), "--max-pending", str(max(options.clients, 64))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, TOKEN_VARIABLE: ""}) as service:
        try:
            if not service.stdout or not (announced := service.stdout.readline()):
                return 2
            return asyncio.run(measure(int(announced.rpartition(b":")[2]), psutil.Process(service.pid), options))
        finally:
            service.terminate()


if __name__ == "__main__":
    sys.exit(main())
