"""The training example type that all methods share."""

import numpy as np

Example = dict[str, np.ndarray]
"""Network inputs and targets by name. The last dimension of `pieces` is the example's length in tokens."""
IGNORE_INDEX = -1
"""A target that the loss skips."""
