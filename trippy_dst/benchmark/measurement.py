"""The timing functions that the benchmarks share."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

from trippy_dst.adapters.state import serialize_acts
from trippy_dst.core.dialogue import Turn
from trippy_dst.tracker import TripPyDST

Measurements = dict[str, float]
"""Values by their key in `bench --json`."""


def time_call(function: Callable[..., Any], *args: Any) -> float:
    """Return the duration of `function(*args)` in seconds."""
    start_time = perf_counter()
    function(*args)
    return perf_counter() - start_time


def time_update(tracker: TripPyDST, turn: Turn) -> float:
    """Track `turn` in the session of `tracker`, and return the duration of `update` in seconds."""
    return time_call(tracker.update, turn.user, turn.system, serialize_acts(turn.system_acts))


def time_session(tracker: TripPyDST, turns: Iterable[Turn]) -> list[float]:
    """Track `turns` in a new session of `tracker`, and return the duration of each `update` in seconds."""
    tracker.init_session()
    return [time_update(tracker, turn) for turn in turns]


def clear_kv_cache() -> None:
    """Evict every entry of the process's KV cache, so that the next turn of any session is a full replay."""
    max_bytes = TripPyDST.get_kv_cache_info().max_bytes
    TripPyDST.set_kv_cache_limit(0)
    TripPyDST.set_kv_cache_limit(max_bytes)
