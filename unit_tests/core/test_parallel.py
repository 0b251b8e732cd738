from itertools import count
from threading import Event

import pytest

from trippy_dst.core.parallel import process_in_order

TIMEOUT = 30


def test_results_keep_the_input_order_when_a_later_item_finishes_first():
    second_finished, results = Event(), []

    def finish_second_first(index):
        if index == 0:
            assert second_finished.wait(TIMEOUT)
        second_finished.set()
        return index

    process_in_order(finish_second_first, range(100), results.append, 2)
    assert results == list(range(100))


def test_a_result_is_consumed_while_the_input_blocks():
    consumed, results = Event(), []

    def generate_items():
        yield "a"
        assert consumed.wait(TIMEOUT)
        yield "b"

    process_in_order(str.upper, generate_items(), lambda result: (results.append(result), consumed.set()), 2)
    assert results == ["A", "B"]


@pytest.mark.parametrize("thread_count", [1, 3])
def test_an_exception_stops_an_infinite_input_after_the_preceding_results(thread_count):
    results = []
    with pytest.raises(ZeroDivisionError):
        process_in_order(lambda index: 6 // (3 - index), count(), results.append, thread_count)
    assert results == [2, 3, 6]


def test_an_input_error_is_raised_after_the_preceding_results():
    results = []
    with pytest.raises(ValueError, match="'x'"):
        process_in_order(abs, map(int, ["-1", "2", "x", "4"]), results.append, 2)
    assert results == [1, 2]
