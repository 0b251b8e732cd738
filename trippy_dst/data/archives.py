"""Access to the files of published data sets: plain, gzipped or zipped, within a size limit."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.files import parse_json
from trippy_dst.data.json_lines import read_json_records

MAX_UNCOMPRESSED_BYTES = 1024**3
JSON_SUFFIXES = (".json", ".json.gz", ".json.zip")
_SPLIT_NAME = re.compile(
    r"(?:woz_)?(?:(?P<train>train)|(?P<test>test)|(?P<validation>dev|val|valid|validat(?:e|ion)))(?:_en)?"
)

ArchiveMembers = dict[str, Callable[[], bytes]]
"""A function that reads each file of an archive, by the file's lower-case name."""


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_UNCOMPRESSED_BYTES:
        raise InputError(f"{path}: uncompressed size exceeds the limit of {MAX_UNCOMPRESSED_BYTES // 1024**2:,} MiB")


@contextmanager
def open_members(path: Path) -> Iterator[ArchiveMembers]:
    """Yield the files of `path`, a zip archive or the directory that one was extracted to."""
    if path.is_dir():
        files = [*path.glob("data/*"), *path.iterdir()]
        yield {file.name.lower(): partial(read_content, file) for file in files if file.is_file()}
        return
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir() and "__MACOSX" not in entry.filename]
            _check_size(path, sum(entry.file_size for entry in entries))
            if any(entry.flag_bits & 1 for entry in entries):
                raise InputError(f"{path}: the archive is encrypted; extract it and pass the directory")
            yield {Path(entry.filename).name.lower(): partial(archive.read, entry) for entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path}: not a zip archive, or a damaged one ({error})") from None


def load_member(members: ArchiveMembers, name: str, path: Path) -> Any:
    """Parse the JSON file `name` of `members`, the files of the archive at `path`."""
    if name not in members:
        raise InputError(f"{path}: required file {name} not found")
    return parse_json(members[name](), f"{path}, {name}")


def read_content(path: Path) -> bytes:
    """Return the bytes of `path`, decompressed if it is a `.gz` or a `.zip` of one file."""
    if path.suffix.lower() == ".zip":
        with open_members(path) as members:
            if len(members) != 1:
                raise InputError(f"{path}: expected one file in the archive, found {len(members)}")
            return members.popitem()[1]()
    if path.suffix.lower() != ".gz":
        _check_size(path, path.stat().st_size)
        return path.read_bytes()
    try:
        with gzip.open(path) as stream:
            # Seeking measures the size without allocating it.
            _check_size(path, stream.seek(MAX_UNCOMPRESSED_BYTES + 1))
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: not a gzip file, or a damaged one ({error})") from None


def load_json(path: Path) -> Any:
    """Parse the JSON file at `path`, which may be compressed."""
    return parse_json(read_content(path), str(path))


def load_json_lines(path: Path) -> Iterator[Any]:
    """Yield the records of the JSON Lines file at `path`, which may be compressed."""
    return (record.content for record in read_json_records(io.BytesIO(read_content(path)), str(path)))


def find_file(path: Path) -> Path | None:
    """Return `path` or else its `.gz` copy, or None if neither is a file."""
    return next((file for file in (path, path.with_name(f"{path.name}.gz")) if file.is_file()), None)


def require_file(path: Path) -> Path:
    """Return `find_file(path)`; raise InputError if there is no such file."""
    if (file := find_file(path)) is None:
        raise InputError(f"{path} is missing: run `trippy-dst data fetch` for its data set, or set TRIPPY_DST_DATA")
    return file


def list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the sorted files of `directory` with one of `suffixes`, except compressed copies of other files."""
    files = {file for file in directory.iterdir() if file.name.lower().endswith(suffixes)}
    return sorted(file for file in files if file.with_suffix("") not in files)


def infer_split_name(path: Path) -> str | None:
    """Return the split that the name of `path` denotes, if any: `dev.json.gz` is validation."""
    match = _SPLIT_NAME.fullmatch(path.name.lower().partition(".")[0])
    return match.lastgroup if match else None


def find_split_directories(directory: Path, split: str) -> dict[str, Path]:
    """Return the subdirectory of each split in `directory`. Without any, `directory` itself becomes `split`."""
    children = (child for child in sorted(directory.iterdir()) if child.is_dir())
    return {name: child for child in children if (name := infer_split_name(child))} or {split: directory}


def find_split_files(path: Path, suffixes: tuple[str, ...], split: str) -> dict[str, Path]:
    """Return each split's file with one of `suffixes` in the directory `path`. A single file becomes `split`."""
    if not path.is_dir():
        return {split: path}
    files: dict[str, Path] = {}
    for file in list_files(path, suffixes):
        if name := infer_split_name(file):
            if name in files:
                raise InputError(f"{path}: both {files[name].name} and {file.name} are the {name} split; keep one")
            files[name] = file
    return files


@contextmanager
def report_format_errors(format_name: str, path: Path) -> Iterator[None]:
    """Convert the errors of a missing or mistyped field into an InputError that names `path` and `format_name`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not in {format_name}: {error} is missing") from None
    except (TypeError, AttributeError, IndexError, ValueError) as error:
        raise InputError(f"{path}: not in {format_name}: {error}") from None
