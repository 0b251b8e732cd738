"""The inference measurements of `trippy-dst bench`. Compared runs are interleaved, so that load affects both alike."""

import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, median
from time import perf_counter
from typing import Any

from tqdm import tqdm

from trippy_dst.benchmark.measurement import Measurements, clear_kv_cache, time_call, time_session
from trippy_dst.benchmark.serving import measure_interleaved_sessions, measure_stateless_requests
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.parallel import process_in_order
from trippy_dst.inference.model import Model
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ONNX_MODEL_NAME, load_tokenizer
from trippy_dst.inference.onnx_backend import OnnxBackend
from trippy_dst.tracker import TripPyDST

REPEAT_COUNT = 5
SCHEMA_PATH = Path(__file__).with_name("hotel_schema.json")
"""The 10 slots on which the bundled schema-guided model is timed."""

_FIRST_STATE_SCRIPT = "import sys; from trippy_dst import TripPyDST; TripPyDST(*sys.argv[1:]).update('a cheap hotel')"
_HELP_SCRIPT = "from trippy_dst.cli import main; main(['--help'])"
# getrusage would report the parent's peak RSS, which a child inherits on Linux.
_MEMORY_SCRIPT = """
import json, sys, psutil
from trippy_dst import TripPyDST
tracker, peak_rss = TripPyDST(*sys.argv[1:]), 0
for user, system in json.load(sys.stdin):
    tracker.update(user, system=system)
    peak_rss = max(peak_rss, psutil.Process().memory_info().rss)
print(peak_rss)
"""


class _TimedBackend(OnnxBackend):
    elapsed_seconds = 0.0

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        start_time = perf_counter()
        outputs = super().run(inputs)
        self.elapsed_seconds += perf_counter() - start_time
        return outputs


class Benchmark:
    """Measures the model in `model_directory`, or the bundled model, on `dialogues`."""

    def __init__(self, model_directory: Path | None, dialogues: list[Dialogue]) -> None:
        self._tracker, self._dialogues = TripPyDST(model_directory), dialogues
        self._model_directory = model_directory
        self._script_arguments = [str(model_directory)] if model_directory else []
        self._turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        config, model_directory = self._tracker.model.config, model_directory or BUNDLED_MODEL_DIRECTORY
        self._tokenizer = load_tokenizer(model_directory, config)
        self._backend = _TimedBackend(model_directory / ONNX_MODEL_NAME)
        self._tracker.model = Model(config, self._tokenizer, self._backend)
        time_session(self._tracker, dialogues[0].turns)  # Warm-up.

    def run(self, session_dialogues: list[Dialogue], session_count: int) -> Measurements:
        """Take every measurement. `session_count` interleaved sessions track `session_dialogues`."""
        report: Measurements = {"dialogues": len(self._dialogues), "turns": len(self._turns), "sessions": session_count}
        schema_guided_tracker = TripPyDST(schema=SCHEMA_PATH)
        report |= self.measure_latency(schema_guided_tracker) | self.measure_schema_reuse()
        report |= self.measure_batch_throughput() | self.measure_long_session()
        report |= measure_stateless_requests(self._model_directory, self._dialogues, REPEAT_COUNT)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            # Labels would add to the measured memory.
            sessions = [
                [Turn(turn.user, turn.system, turn.system_acts) for turn in one.turns] for one in session_dialogues
            ]
            arguments = self._model_directory, sessions, session_count
            report |= pool.submit(measure_interleaved_sessions, *arguments).result()
        return report | self.measure_startup_and_memory()

    def measure_latency(self, schema_guided_tracker: TripPyDST) -> Measurements:
        """Measure the mean latency of the TripPy baseline, `update`, its ONNX call and `schema_guided_tracker`."""
        from trippy_dst.benchmark.baseline import TripPyBaseline

        baseline = TripPyBaseline(self._tokenizer.backend_tokenizer, len(self._tracker.model.schema.slots))
        baseline(self._dialogues[0].turns[:1])  # Warm-up.
        time_session(schema_guided_tracker, self._dialogues[0].turns)
        update_times: list[float] = []
        baseline_times: list[float] = []
        schema_guided_times: list[float] = []
        self._backend.elapsed_seconds = 0.0
        for dialogue in tqdm(self._dialogues, desc="baseline", leave=False, disable=None):
            turns = dialogue.turns
            baseline_times += [time_call(baseline, turns[: turn_index + 1]) for turn_index in range(len(turns))]
            update_times += time_session(self._tracker, turns)
            schema_guided_times += time_session(schema_guided_tracker, turns)
        return {
            "baseline_ms": 1000 * mean(baseline_times),
            "update_ms": 1000 * mean(update_times),
            "network_ms": 1000 * self._backend.elapsed_seconds / len(update_times),
            "speedup": mean(baseline_times) / mean(update_times),
            "schema_guided_update_ms": 1000 * mean(schema_guided_times),
            "schema_guided_speedup": mean(baseline_times) / mean(schema_guided_times),
        }

    def measure_schema_reuse(self) -> Measurements:
        """Time the construction of a tracker for a schema that the process has already encoded."""
        schema = json.loads(SCHEMA_PATH.read_bytes())
        times = [time_call(lambda: TripPyDST(schema=schema)) for _ in range(1 + 10 * REPEAT_COUNT)]
        return {"second_tracker_ms": 1000 * median(times[1:])}

    def measure_batch_throughput(self) -> Measurements:
        """Compare `Model.track_dialogue` with one `update` per turn, and on two threads with itself on one."""
        update_seconds = batch_seconds = 0.0
        for dialogue in self._dialogues * REPEAT_COUNT:
            update_seconds += sum(time_session(self._tracker, dialogue.turns))
            batch_seconds += time_call(self._tracker.model.track_dialogue, dialogue)
        thread_seconds = {1: 0.0, 2: 0.0}
        for thread_count in [*thread_seconds] * REPEAT_COUNT:
            arguments = self._tracker.model.track_dialogue, self._dialogues, len, thread_count
            thread_seconds[thread_count] += time_call(process_in_order, *arguments)
        return {
            "batch_turns_per_second": REPEAT_COUNT * len(self._turns) / batch_seconds,
            "batch_speedup": update_seconds / batch_seconds,
            "two_thread_speedup": thread_seconds[1] / thread_seconds[2],
        }

    def measure_long_session(self) -> Measurements:
        """Time the same utterance as turn 5 and as turn 200, and an `update` that replays seven turns."""
        turn_5_times, turn_200_times, restore_times = [], [], []
        for offset in range(0, 14 * REPEAT_COUNT, 7):
            turns = list(islice(cycle(self._turns), offset, offset + 199))
            turn_5_times.append(time_session(self._tracker, turns[:5])[-1])
            turn_200_times.append(time_session(self._tracker, [*turns, turns[4]])[-1])
            time_session(self._tracker, turns[:7])
            clear_kv_cache()
            restore_times.append(time_call(self._tracker.update, turns[7].user, turns[7].system))
        return {
            "turn_200_over_turn_5": median(turn_200_times) / median(turn_5_times),
            "restore_ms": 1000 * median(restore_times),
        }

    def measure_startup_and_memory(self) -> Measurements:
        """Measure the startup times, and the peak RSS over 300 turns, each in a new process."""

        def run_script(script: str, stdin: str = "") -> str:
            command = [sys.executable, "-c", script, *self._script_arguments]
            return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout

        turns = [(turn.user, turn.system) for turn in islice(cycle(self._turns), 300)]
        return {
            "help_seconds": median(time_call(run_script, _HELP_SCRIPT) for _ in range(REPEAT_COUNT)),
            "first_state_seconds": median(time_call(run_script, _FIRST_STATE_SCRIPT) for _ in range(REPEAT_COUNT)),
            "memory_mb": int(run_script(_MEMORY_SCRIPT, json.dumps(turns))) / 1e6,
        }
