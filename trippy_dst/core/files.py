"""Reading JSON with errors that name the location, and writing files atomically."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trippy_dst.core.errors import InputError

EXPORT_PREFIX = ".export-"
_STAGING_PATTERN = f"{EXPORT_PREFIX}{'[a-z0-9_]' * 8}"
"""The names that `tempfile` generates with that prefix."""
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def parse_json(content: bytes, location: str) -> Any:
    """Parse `content`; raise InputError that names `location` and the position if it is invalid."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        position = (
            f"line {error.lineno}, column {error.colno}" if b"\n" in content.strip() else f"column {error.pos + 1}"
        )
        raise InputError(f"{location}: not valid JSON at {position}: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError(f"{location}: not UTF-8 text; save the file as UTF-8") from None
    except RecursionError:
        raise InputError(f"{location}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{location}: not valid JSON: {error}") from None


def read_json(path: Path) -> Any:
    """Parse the file at `path`; raise InputError if it is unreadable or invalid."""
    try:
        return parse_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def write_json(path: Path, content: Any) -> None:
    """Write `content` to `path` atomically, as indented UTF-8 JSON."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def check_overwrite(path: Path, overwrite: bool) -> None:
    """Raise InputError if `path` holds output. The temporary files of a killed process are not output."""
    if overwrite or not path.exists():
        return
    if path.is_file() or set(path.iterdir()) - {*path.glob(_STAGING_PATTERN), *path.glob(".*.part")}:
        raise InputError(f"{path} already exists: choose another path, or pass --overwrite")


def remove_staging_directories(output_directory: Path) -> None:
    """Delete the staging directories that killed exports left in `output_directory`."""
    for directory in output_directory.glob(f"{_STAGING_PATTERN}/"):
        shutil.rmtree(directory)


@contextmanager
def report_disk_full(destination: Path | str) -> Iterator[None]:
    """Set `destination` as the filename of a disk-full OSError, which `write` and `close` raise without one."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FULL_ERRNOS:
            error.filename = str(destination)
        raise


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.part")
    try:
        with report_disk_full(path):
            yield temporary_path
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
