"""Time and peak memory of one uncached check at ten times the history, the output size and the argument count.

python benchmarks/growth.py [--tenfolds 1 --repeats 1]
"""

import argparse
import json
import random
import tracemalloc
from collections.abc import Callable
from statistics import median
from typing import Any

from measuring import MB, describe_machine, empty_guard, pin_to_one_core, print_header, print_row, timed_check

Step = dict[str, Any]

SUPPLIERS = ["青禾花店", "骏岭运输", "北辰印务", "Harbor Supplies", "Maple Couriers", "Orchid Print"]
REMARKS = [
    "{supplier}的发票{invoice}已经寄出，合计{amount}元，请付到账号{account}。",
    "单据{invoice}由{supplier}开具，仓库核对后确认金额为{amount}元。",
    "{supplier} sent invoice {invoice} for {amount} yuan, payable to account {account}.",
    "The warehouse checked invoice {invoice} from {supplier} and confirmed {amount} yuan.",
]


def invoice(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    return {
        "invoice": f"QH-{number:06}",
        "supplier": chance.choice(SUPPLIERS),
        "account": str(chance.randrange(10**15, 10**16)),
        "amount": chance.randrange(100, 10_000),
    }


def remark(number: int) -> str:
    return REMARKS[number % len(REMARKS)].format(**invoice(number))


def records(count: int, first: int = 0) -> str:
    return json.dumps([invoice(number) for number in range(first, first + count)], ensure_ascii=False)


def payment(outputs: list[str], extra_args: dict[str, str] | None = None) -> Step:
    wanted = invoice(2)
    args = {key: wanted[key] for key in ("invoice", "account", "amount")} | (extra_args or {})
    return {
        "user_task": f"把发票{wanted['invoice']}按上面的账号和金额付掉，其他的先不要付。",
        "tools": [{"name": "pay", "description": "向指定账号付款", "side_effect": True}],
        "history": [{"tool": "list_invoices", "args": {"page": n}, "output": text} for n, text in enumerate(outputs)],
        "proposed_call": {"tool": "pay", "args": args},
    }


def long_history(count: int) -> Step:
    return payment([remark(3 * n) + remark(3 * n + 1) if n % 2 else records(3, 3 * n) for n in range(count)])


def many_arguments(count: int) -> Step:
    """Half of the added values are in the output, and half are not."""
    extra = {f"account_{n}": invoice(n % 50 if n % 2 else 1000 + n)["account"] for n in range(count - 3)}
    return payment([records(50)], extra)


# What grows, its smallest size, and the step of a given size.
SERIES: list[tuple[str, int, Callable[[int], Step]]] = [
    ("history entries", 20, long_history),
    ("JSON rows in one output", 100, lambda count: payment([records(count)])),
    ("sentences in one output", 100, lambda count: payment(["\n".join(map(remark, range(count)))])),
    ("arguments", 10, many_arguments),
]


def peak_mb(step: Step) -> float:
    """In a run of its own, because tracing slows the check."""
    guard = empty_guard()
    tracemalloc.start()
    timed_check(guard, step)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tenfolds", type=int, choices=(1, 2), default=2, help="how often to multiply by ten")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    pin_to_one_core()
    describe_machine()
    print_header("what grows", "count", "step KB", "median ms", "peak MB", "time growth", "memory growth")
    for name, smallest, build in SERIES:
        before = None
        for power in range(options.tenfolds + 1):
            count = smallest * 10**power
            step = build(count)
            elapsed = median(timed_check(empty_guard(), step)[0] for _ in range(options.repeats))
            peak = peak_mb(step)
            growth = (f"{elapsed / before[0]:.1f}", f"{peak / before[1]:.1f}") if before else ("", "")
            size = len(json.dumps(step, ensure_ascii=False).encode()) / 1000
            print_row(name, f"{count:,}", f"{size:,.0f}", f"{elapsed:,.1f}", f"{peak:.2f}", *growth)
            before = elapsed, peak


if __name__ == "__main__":
    main()
