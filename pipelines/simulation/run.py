"""A simulation run, which joblib distributes over processes or a cluster."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import lru_cache
from itertools import batched
from uuid import uuid4

from trippy_dst.adapters.convlab import prepare_convlab
from trippy_dst.core.errors import InputError, require_extra
from trippy_dst.pipelines.simulation.dialogue_runner import DialogueRunner
from trippy_dst.pipelines.simulation.pipeline import Pipeline
from trippy_dst.pipelines.simulation.random_state import isolate_convlab_generator, lock_global_generators
from trippy_dst.pipelines.simulation.transcript import Transcript

DIALOGUES_PER_TASK = 20


def simulate(
    dialogues: int = 1000, seed: int = 0, pipeline: Pipeline | None = None, jobs: int | None = None
) -> Iterator[Transcript]:
    """Run dialogues with ConvLab's user simulator, and return their transcripts in order of id.

    Args:
        dialogues: The number of dialogues.
        seed: Determines the goals and the simulator's behavior.
        pipeline: The components; by default the bundled model and ConvLab's rule policy.
        jobs: The number of processes, which does not affect the result. None defers to `joblib.parallel_config`.
    """
    for name, value, minimum in (("dialogues", dialogues, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < minimum:
            raise InputError(f"{name} must be an integer >= {minimum}, not {value!r}")
    prepare_convlab()
    require_extra("convlab", "joblib")
    from joblib import Parallel, delayed, effective_n_jobs

    run_id, pipeline = uuid4().hex, (pipeline or Pipeline()).resolve_default_nlu()
    batches = list(batched(range(dialogues), DIALOGUES_PER_TASK, strict=False))
    if jobs is not None:
        jobs = min(effective_n_jobs(jobs), len(batches))
    tasks = (delayed(_run_batch)(run_id, pipeline, seed, batch) for batch in batches)
    return (transcript for batch in Parallel(jobs, return_as="generator")(tasks) for transcript in batch)


def _run_batch(run_id: str, pipeline: Pipeline, seed: int, dialogue_ids: tuple[int, ...]) -> list[Transcript]:
    # Components print, and stdout is reserved for the report.
    with lock_global_generators(), redirect_stdout(sys.stderr):
        runner = _get_runner(run_id, pipeline)
        with isolate_convlab_generator():
            return [runner.run_dialogue(seed, dialogue_id) for dialogue_id in dialogue_ids]


@lru_cache(maxsize=1)
def _get_runner(run_id: str, pipeline: Pipeline) -> DialogueRunner:
    """Return this worker's runner. `run_id` is in the cache key because a model directory can change between runs."""
    return DialogueRunner(pipeline)
