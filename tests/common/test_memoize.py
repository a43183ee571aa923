"""The in-memory caching decorators."""

import logging
import weakref
from dataclasses import dataclass, field

import pytest

from dormant.common.memoize import memoize, memoize_latest


@dataclass(frozen=True)
class Owner:
    calls: list = field(default_factory=list)

    @memoize
    def load_nothing(self):
        self.calls.append("nothing")

    @memoize
    def create_set(self):
        return set()

    @memoize
    def divide(self, dividend, divisor=1):
        self.calls.append((dividend, divisor))
        return dividend / divisor


@memoize_latest
def compute_total(owner, numbers):
    owner.calls.append(numbers)
    logging.getLogger("dormant.test").warning("Added %d numbers.", len(numbers))
    return sum(numbers)


def test_none_result_is_cached_separately_for_each_owner():
    first_owner, second_owner = Owner(), Owner()
    for owner in first_owner, second_owner, first_owner:
        assert owner.load_nothing() is None
    assert first_owner.calls == second_owner.calls == ["nothing"]


def test_results_are_keyed_by_positional_and_keyword_arguments():
    owner = Owner()
    for _ in range(2):
        assert [owner.divide(6), owner.divide(6, divisor=2), owner.divide(6, divisor=3)] == [
            6,
            3,
            2,
        ]
    assert owner.calls == [(6, 1), (6, 2), (6, 3)]


def test_exception_is_not_cached():
    owner = Owner()
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            owner.divide(1, 0)
    assert len(owner.calls) == 2


def test_result_is_freed_with_its_owner():
    owner = Owner()
    result_reference = weakref.ref(owner.create_set())
    assert result_reference() is not None
    del owner
    assert result_reference() is None


def test_memoize_latest_keeps_only_the_result_for_the_last_arguments():
    owner = Owner()
    totals = [compute_total(owner, numbers) for numbers in ([1, 2], [1, 2], [4], [1, 2])]
    assert totals == [3, 3, 4, 3]
    assert owner.calls == [[1, 2], [4], [1, 2]]


def test_memoize_latest_replays_log_messages_for_a_cached_result(caplog):
    owner = Owner()
    compute_total(owner, [1, 2])
    caplog.clear()
    compute_total(owner, [1, 2])
    assert caplog.messages == ["Added 2 numbers."]
    assert len(owner.calls) == 1
