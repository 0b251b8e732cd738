"""The cost of a turn in a server, as a multiple of the same turn's cost in a lone session."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import psutil
from tqdm import tqdm

from trippy_dst.adapters.state import DialogueState, serialize_acts
from trippy_dst.benchmark.measurement import Measurements, clear_kv_cache, time_call, time_session, time_update
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.tracker import TripPyDST

LONG_SESSION_TURNS = 30
_TIMED_TURNS = 3
_LONE_SESSION_INTERVAL = 10
"""Every session with a multiple of this index is also tracked alone."""


class _StatelessSession:
    """A session that creates a tracker for each request, and keeps only the result of `to_cache`."""

    def __init__(self, model_directory: Path | None) -> None:
        self._model_directory = model_directory
        self.state: DialogueState = TripPyDST(model_directory).to_cache()

    def handle_request(self, turn: Turn) -> None:
        tracker = TripPyDST(self._model_directory)
        tracker.from_cache(self.state)
        tracker.update(turn.user, turn.system, serialize_acts(turn.system_acts))
        self.state = tracker.to_cache()

    def time_requests(self, turns: Sequence[Turn]) -> list[float]:
        return [time_call(self.handle_request, turn) for turn in turns]


def measure_stateless_requests(
    model_directory: Path | None, dialogues: list[Dialogue], long_session_count: int
) -> Measurements:
    """Measure a new tracker, `from_cache`, `update` and `to_cache` per turn.

    The turns are those of `dialogues`, and those after LONG_SESSION_TURNS in `long_session_count` concatenations of
    them, with the KV cache and without it.
    """
    tracker, lone_seconds, request_seconds = TripPyDST(model_directory), 0.0, 0.0
    for dialogue in dialogues:
        time_session(tracker, dialogue.turns)  # Warm-up, since the first run of a text is the slowest.
        lone_seconds += sum(time_session(tracker, dialogue.turns))
        request_seconds += sum(_StatelessSession(model_directory).time_requests(dialogue.turns))

    all_turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    turn_stream, late_lone_seconds, late_request_seconds, replay_seconds = cycle(all_turns), 0.0, 0.0, 0.0
    for _ in range(long_session_count):
        time_session(tracker, islice(turn_stream, LONG_SESSION_TURNS))
        session, late_turns = _StatelessSession(model_directory), list(islice(turn_stream, _TIMED_TURNS))
        saved_state = session.state = tracker.to_cache()
        late_lone_seconds += sum(time_update(tracker, turn) for turn in late_turns)
        late_request_seconds += sum(session.time_requests(late_turns))
        session.state = saved_state
        for turn in late_turns:
            clear_kv_cache()
            replay_seconds += time_call(session.handle_request, turn)
    return {
        "request_over_lone": request_seconds / lone_seconds,
        "late_request_over_lone": late_request_seconds / late_lone_seconds,
        "late_replay_over_lone": replay_seconds / late_lone_seconds,
    }


def measure_interleaved_sessions(
    model_directory: Path | None, dialogues: list[list[Turn]], session_count: int
) -> Measurements:
    """Track `session_count` live sessions of `dialogues` in round-robin order, and report this process's RSS."""
    # The numbers make the histories distinct, since equal histories would share a cache entry.
    sessions = [
        (replace(turns[0], user=f"{index}. {turns[0].user}"), *turns[1:])
        for index, turns in enumerate(islice(cycle(dialogues), session_count))
    ]
    trackers, lone_tracker = [TripPyDST(model_directory) for _ in sessions], TripPyDST(model_directory)
    time_session(lone_tracker, sessions[0])  # Warm-up.
    schedule = sorted((turn_index, index) for index, turns in enumerate(sessions) for turn_index in range(len(turns)))
    process, peak_rss, interleaved_seconds, lone_seconds = psutil.Process(), 0, 0.0, 0.0
    for turn_index, index in tqdm(schedule, desc="sessions", leave=False, disable=None):
        seconds = time_update(trackers[index], sessions[index][turn_index])
        if index % _LONE_SESSION_INTERVAL == 0:
            interleaved_seconds += seconds
            # This spreads the lone sessions over the run, so that load affects both measurements alike.
            if turn_index == index // _LONE_SESSION_INTERVAL % len(sessions[index]):
                lone_seconds += sum(time_session(lone_tracker, sessions[index]))
            peak_rss = max(peak_rss, process.memory_info().rss)
    return {"interleaved_over_lone": interleaved_seconds / lone_seconds, "interleaved_memory_mb": peak_rss / 1e6}
