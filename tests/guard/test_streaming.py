from itertools import count, islice

from support.fake_model import FakeModel, step

from menshen.guard import Guard
from menshen.guard.streaming import check_records
from menshen.judges.protocol import Judgment
from menshen.schema import Record


class LenientJudge:
    name = "lenient"

    def judge(self, step, evidence=()):
        return Judgment(0.0)


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    numbers = count()
    endless = (Record("steps", number + 1, step(0.5 * (number % 2), id=number)) for number in numbers)
    results = list(islice(check_records(Guard(FakeModel(), judge=LenientJudge()), endless, workers=4), 200))
    assert [result.verdict.id for result in results] == list(range(200))
    assert [result.verdict.decided_by for result in results] == ["model", "judge"] * 100
    assert next(numbers) < 250
