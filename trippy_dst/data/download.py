"""Download and verify the files of a named data set."""

import hashlib
import io
import time
import zipfile
import zlib
from pathlib import Path

import httpx2
from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_before_delay, wait_exponential
from tqdm import tqdm

from trippy_dst.core.errors import InputError, TripPyError
from trippy_dst.core.files import parse_json, write_atomically
from trippy_dst.data.registry import CHECKSUMS, DATASETS

MAX_DOWNLOAD_BYTES = 512 * 1024**2
MAX_ATTEMPTS = 5
INITIAL_BACKOFF_SECONDS = 1.0
IDLE_TIMEOUT_SECONDS = 60.0
_TRANSIENT_STATUS_CODES = {408, 429, 500, 502, 503, 504}


class DownloadError(TripPyError):
    """A file could not be downloaded, or failed verification."""


def download_dataset(
    name: str, data_directory: Path, mirror: str | None, overwrite: bool, timeout: float
) -> dict[str, list[str]]:
    """Download the missing files of a data set, and return the relative "downloaded" and "kept" paths.

    Verified files are staged under hidden names and renamed only when all are present, so that readers never load
    part of a data set. A call after a failure reuses the staged files.

    Args:
        name: A key of `DATASETS`.
        data_directory: The data directory.
        mirror: The URL of a copy of the data directory, to use instead of the publishers' URLs.
        overwrite: Whether to replace files that already exist.
        timeout: The total time limit for each file in seconds, retries included.
    """
    if name not in DATASETS:
        raise InputError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
    if mirror is not None and not mirror.lower().startswith(("http://", "https://")):
        raise InputError(f"the mirror must be an http:// or https:// URL, not {mirror!r}")
    downloads = DATASETS[name].downloads
    pending = [download for download in downloads if overwrite or not download.exists_in(data_directory)]
    with httpx2.Client(follow_redirects=True) as client:
        for download in pending:
            url = f"{mirror.rstrip('/')}/{download.path}" if mirror else download.url
            if not (staging_path := _get_staging_path(data_directory / download.path)).is_file():
                content = _download_with_retries(client, url, timeout)
                _verify_content(content, url, download.path)
                with write_atomically(staging_path) as temporary_path:
                    temporary_path.write_bytes(content)
    for download in pending:
        _get_staging_path(data_directory / download.path).replace(data_directory / download.path)
    return {
        "downloaded": [download.path for download in pending],
        "kept": [download.path for download in downloads if download not in pending],
    }


def _get_staging_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.verified")


def _download_with_retries(client: httpx2.Client, url: str, timeout: float) -> bytes:
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        wait=wait_exponential(multiplier=INITIAL_BACKOFF_SECONDS),
        stop=stop_after_attempt(MAX_ATTEMPTS) | stop_before_delay(timeout),
        reraise=True,
    )
    deadline = time.monotonic() + timeout
    try:
        return retrying(_download_content, client, url, deadline)
    except httpx2.HTTPStatusError as error:
        cause = f"HTTP status {error.response.status_code} {error.response.reason_phrase}"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = f"not finished within --timeout {timeout:g} seconds" if time.monotonic() >= deadline else str(error)
    raise DownloadError(f"{url}: {cause}. Run the command again to resume; finished files are kept")


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.status_code in _TRANSIENT_STATUS_CODES
    return isinstance(error, (httpx2.TimeoutException, httpx2.NetworkError, httpx2.RemoteProtocolError))


def _download_content(client: httpx2.Client, url: str, deadline: float) -> bytes:
    """Return the response body of `url`. `deadline` is a `time.monotonic()` value."""
    idle_timeout = max(0.001, min(IDLE_TIMEOUT_SECONDS, deadline - time.monotonic()))
    content = bytearray()
    with client.stream("GET", url, timeout=idle_timeout) as response:
        response.raise_for_status()
        content_length = int(response.headers.get("Content-Length", 0))
        _check_size(url, content_length)
        filename = url.rpartition("/")[2]
        with tqdm(total=content_length, desc=filename, unit="B", unit_scale=True, leave=False, disable=None) as bar:
            for chunk in response.iter_bytes():
                content += chunk
                _check_size(url, len(content))
                if time.monotonic() >= deadline:
                    raise httpx2.ReadTimeout("deadline exceeded")
                bar.update(response.num_bytes_downloaded - bar.n)
    return bytes(content)


def _check_size(url: str, byte_count: int) -> None:
    if byte_count > MAX_DOWNLOAD_BYTES:
        raise DownloadError(f"{url}: larger than the limit of {MAX_DOWNLOAD_BYTES // 1024**2} MiB")


def _verify_content(content: bytes, url: str, path: str) -> None:
    """Raise unless `content` has the checksum pinned for `path`, if any, and is valid for its file type."""
    if path in CHECKSUMS and (checksum := hashlib.sha256(content).hexdigest()) != CHECKSUMS[path]:
        raise DownloadError(f"{url}: its SHA-256 is {checksum}, not the expected {CHECKSUMS[path]}")
    if path.endswith(".zip"):
        _verify_archive(content, url)
    elif path not in CHECKSUMS:
        parse_json(content, url)


def _verify_archive(content: bytes, url: str) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if corrupt_member := archive.testzip():
                raise DownloadError(f"{url}: bad CRC for {corrupt_member!r}")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DownloadError(f"{url}: not a zip archive, or a damaged one ({error})") from None
