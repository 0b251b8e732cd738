"""The location of the data directory."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def get_data_directory() -> Path:
    """Return TRIPPY_DST_DATA if it is set, else the user's cache directory."""
    return Path(os.environ.get("TRIPPY_DST_DATA") or user_cache_path("trippy-dst")).expanduser()
