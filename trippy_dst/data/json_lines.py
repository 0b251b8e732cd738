"""Streaming of the records of a JSON Lines file, with a line length limit and a check for duplicate keys."""

import io
import json
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import jsonlines

from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import parse_strict_json

MAX_LINE_CHARACTERS = 16_000_000


class JsonRecord(NamedTuple):
    location: str
    """The file name and the line or list position, for error messages."""
    number: int
    content: Any


class _LineReader:
    """An iterator over the decoded lines of a binary stream, which it leaves open."""

    def __init__(self, stream: Any, source_name: str) -> None:
        buffer = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        # Invalid bytes are escaped here, so that `__next__` can report their line number.
        self._text = io.TextIOWrapper(buffer, json.detect_encoding(buffer.peek(4)[:4]), errors="surrogateescape")
        self._source_name = source_name
        self.line_number = 0

    @property
    def location(self) -> str:
        return f"{self._source_name}, line {self.line_number}"

    def __iter__(self) -> _LineReader:
        return self

    def __next__(self) -> str:
        self.line_number += 1
        try:
            if not (line := self._text.readline(MAX_LINE_CHARACTERS + 1)):
                raise StopIteration
            line.encode()
        except UnicodeError:
            raise InputError(f"{self.location}: not UTF-8 text; save the file as UTF-8") from None
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{self.location}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        # Concatenated files have a byte order mark at the start of each, also on a blank line.
        return line.lstrip("\ufeff").rstrip()

    def close(self) -> None:
        if not self._text.closed:
            self._text.detach()


def read_json_records(stream: Any, source_name: str) -> Iterator[JsonRecord]:
    """Yield the records of the binary `stream`, which error messages call `source_name`.

    A JSON list of records, or one indented record, is also accepted and is parsed as one document.
    """
    with closing(_LineReader(stream, source_name)) as lines:
        first_line = next(filter(None, lines), "")
        if first_line.lstrip().startswith("[") or first_line.lstrip() == "{":
            yield from _read_document(first_line, lines, source_name)
            return
        reader = jsonlines.Reader(
            chain([first_line], lines), loads=lambda line: parse_strict_json(str(line).encode(), lines.location)
        )
        try:
            for content in reader.iter(allow_none=True, skip_empty=True):
                yield JsonRecord(lines.location, lines.line_number, content)
        except jsonlines.InvalidLineError as error:
            raise InputError(str(error.__cause__)) from None


def _read_document(first_line: str, lines: _LineReader, source_name: str) -> Iterator[JsonRecord]:
    # The leading newlines keep the line numbers of syntax errors.
    document = io.StringIO()
    document.write("\n" * (lines.line_number - 1) + first_line)
    for line in lines:
        document.write(f"\n{line}")
        if document.tell() > MAX_LINE_CHARACTERS:
            raise InputError(f"{source_name}: too large for one JSON list; put each dialogue on a line of its own")
    content = parse_strict_json(document.getvalue().encode(), source_name)
    for number, item in enumerate(content if isinstance(content, list) else [content], start=1):
        yield JsonRecord(f"{source_name}, dialogue {number}", number, item)
