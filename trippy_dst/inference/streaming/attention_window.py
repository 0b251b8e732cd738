"""The sliding attention window of the streaming encoder, and the input arrays that encode it."""

from collections.abc import Sequence

import numpy as np

from trippy_dst.inference.tokenization import Chunk

MAX_WINDOW_TOKENS = 384
MAX_WINDOW_CHUNKS = 24
MASKED_DISTANCE = -1


def find_window_start(chunk_lengths: Sequence[int], chunk_index: int) -> int:
    """Return the index of the oldest chunk that `chunk_index` attends to, within both limits of the window."""
    start, token_count = chunk_index, chunk_lengths[chunk_index]
    min_start = max(chunk_index + 1 - MAX_WINDOW_CHUNKS, 0)
    while start > min_start and token_count + chunk_lengths[start - 1] <= MAX_WINDOW_TOKENS:
        start -= 1
        token_count += chunk_lengths[start]
    return start


def pack_chunks(chunks: Sequence[Chunk], past_lengths: Sequence[int] = ()) -> dict[str, np.ndarray]:
    """Return the network inputs for new `chunks` that follow cached chunks of `past_lengths` tokens.

    Returns:
        `pieces` (4, new tokens): input ids, token type ids, position ids within the chunk, and chunk indices.
        `distance` (new chunks, cached + new tokens): how many chunks earlier each token is, or MASKED_DISTANCE.
    """
    input_ids: list[int] = []
    token_type_ids: list[int] = []
    position_ids: list[int] = []
    chunk_indices: list[int] = []
    for index, chunk in enumerate(chunks):
        input_ids += chunk.input_ids
        token_type_ids += [0] * chunk.user.start_index + [1] * (len(chunk.input_ids) - chunk.user.start_index)
        position_ids += range(len(chunk.input_ids))
        chunk_indices += [index] * len(chunk.input_ids)
    lengths = [*past_lengths, *(len(chunk.input_ids) for chunk in chunks)]
    distances = np.full((len(chunks), len(lengths)), MASKED_DISTANCE, dtype=np.float32)
    for row, index in enumerate(range(len(past_lengths), len(lengths))):
        start = find_window_start(lengths, index)
        distances[row, start : index + 1] = range(index - start, -1, -1)
    packed_inputs = np.array([input_ids, token_type_ids, position_ids, chunk_indices], dtype=np.int64)
    return {"pieces": packed_inputs, "distance": distances.repeat(lengths, axis=1)}
