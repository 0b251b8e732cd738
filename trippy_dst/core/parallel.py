"""Ordered, streaming processing on a thread pool. ONNX Runtime releases the GIL, so threads use several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

_PENDING_ITEMS_PER_THREAD = 8


def process_in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    consume: Callable[[Result], object],
    thread_count: int | None = None,
) -> None:
    """Call `consume(function(item))` for each item, with the results and the first exception of a sequential loop.

    A result is consumed even while `items` blocks, as a pipe does whose writer waits for the answer.

    Args:
        function: Called concurrently.
        items: Read in the calling thread, a bounded number of items ahead of `consume`.
        consume: Called in the order of `items`, one call at a time.
        thread_count: The number of threads that call `function`; None is one per available core.
    """
    thread_count = thread_count or os.process_cpu_count() or 1
    pending: deque[Future[None]] = deque()

    def consume_result(result: Future[Result], previous_call: Future[None] | None) -> None:
        if previous_call:
            previous_call.result()  # propagates an earlier item's exception
        consume(result.result())

    with ThreadPoolExecutor(thread_count) as workers, ThreadPoolExecutor(1) as consumer:
        try:
            for item in items:
                previous_call = pending[-1] if pending else None
                pending.append(consumer.submit(consume_result, workers.submit(function, item), previous_call))
                while pending and (pending[0].done() or len(pending) > thread_count * _PENDING_ITEMS_PER_THREAD):
                    pending.popleft().result()
        except KeyboardInterrupt:
            workers.shutdown(wait=False, cancel_futures=True)
            pending.clear()
            raise
        finally:
            if pending:
                pending[-1].result()
