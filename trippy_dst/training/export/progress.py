"""Progress reporting for the long stages of pruning and export."""

import logging
from collections.abc import Collection, Iterable

from tqdm import tqdm

logger = logging.getLogger(__name__)


def report_progress[T](items: Collection[T], stage: str, unit: str) -> Iterable[T]:
    """Log the start of `stage`, and return `items`, each one `unit`, with a progress bar if stderr is a terminal."""
    logger.info("%s (%d %ss)", stage, len(items), unit)
    return tqdm(items, unit=unit, leave=False, disable=None if logger.isEnabledFor(logging.INFO) else True)
