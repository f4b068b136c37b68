"""Split delimited text into records and fields, losing no character.

The reader and the appender both use this, so they cannot disagree on which line is which row.
"""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from statistics import median_high
from typing import BinaryIO

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import Reading, encoding_of

BLOCK_CHARACTERS = 2**22
HEAD_CHARACTERS = 2**16
LONGEST_RECORD = 2**24
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "cp1252")
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class TextFile:
    """A `delimiter` of one space stands for any run of spaces and tabs."""

    def __init__(self, handle: BinaryIO, name: str, reading: Reading) -> None:
        self._handle, self.name = handle, name
        self.encoding = reading.encoding or encoding_of(self._sample(), _ENCODINGS, "utf-8")
        stream = self.stream()
        head = stream.read(HEAD_CHARACTERS) + stream.readline(LONGEST_RECORD)
        if 20 * len(re.findall(r"[\x01-\x08]", head)) > len(head) or "\0" in head[:8]:
            raise UnicodeError
        self.bom = "\ufeff" * head.startswith("\ufeff")
        self.delimiter = mark = reading.delimiter or _delimiter(head, reading.no_header)
        # Fixed-width exports pad with NUL, and DOS ends a file with Ctrl-Z.
        self._padding = " \t\0\x1a".replace(mark, "") if mark != " " else " \t\0\x1a"
        self.filler = self._padding + mark + '"\r\n'
        """What a record without content consists of."""
        ends = r" \t\r\n" if mark == " " else rf"{re.escape(mark)}\r\n"
        pad = "" if mark == " " else f"[{self._padding}]*+"
        # A stray opening quote swallows lines up to the next quote, which then ends no field.
        one_line = _QUOTED.replace('[^"]', r'[^"\r\n]')
        field = rf'{pad}(?:{_QUOTED}{pad}(?![^{ends}])|(?:{one_line}|(?!"))[^{ends}]*+)'
        separator = r"[ \t]++" if mark == " " else re.escape(mark)
        self._field = re.compile(f"{separator}({field})")
        self._record = re.compile(rf"(?=(?s:.)){field}(?:{separator}{field})*+(?:\r\n?|\n|\Z)")

    def blocks(self, start: int = 0, size: int | None = None) -> Iterator[tuple[int, str]]:
        """Whole records from the character `start` on, with the offset of each block."""
        stream = self.stream()
        stream.read(start)
        while block := stream.read(size or BLOCK_CHARACTERS) + stream.readline(LONGEST_RECORD):
            while block.count('"') % 2 and (done := sum(map(len, self._split(block)))) < len(block):
                more = stream.read(len(block)) + stream.readline(LONGEST_RECORD)
                if not more or len(block) - done > LONGEST_RECORD:
                    break
                block += more
            if len(block) >= LONGEST_RECORD and not block.endswith(("\r", "\n")):
                place = self.place(start + max(map(block.rfind, "\r\n")) + 1)
                raise InputError(f"{place} is longer than {LONGEST_RECORD >> 20} MB.")
            yield start, block
            start += len(block)

    def records(self, offset: int, block: str) -> list[str]:
        """Each with its line end."""
        records = self._split(block) if '"' in block else io.StringIO(block, newline="").readlines()
        if (done := sum(map(len, records))) < len(block):
            raise InputError(f"{self.place(offset + done)} has a quote that is not closed.")
        return records

    def spans(self, record: str) -> list[tuple[int, int]]:
        """Where each field lies."""
        matches = self._field.finditer(self.delimiter + record)
        spans = [(match.start(1) - 1, match.end(1) - 1) for match in matches]
        return [(a, b) for a, b in spans if record[a:b].strip("\0\x1a") or self.delimiter != " "]

    def fields(self, record: str) -> list[str]:
        """Without their padding, but in their quotes."""
        if '"' in record or self.delimiter == " ":
            fields = self._field.findall(self.delimiter + record)
        else:
            fields = record.rstrip("\r\n").split(self.delimiter)
        fields = [field.strip(self._padding) for field in fields]
        return [*filter(None, fields)] if self.delimiter == " " else fields

    def is_row(self, record: str, width: int) -> bool:
        """A record of `width` empty fields is how a row with every value missing is saved."""
        if record.strip(self.filler):
            return True
        return len(self.fields(record)) >= width and (width > 1 or '"' in record)

    def place(self, offset: int) -> str:
        """The line that holds this character, for a message."""
        stream, line = self.stream(), 1
        while (offset := offset - len(text := stream.readline())) >= 0 and text:
            line += 1
        return f"Line {line} of {self.name}"

    def _split(self, block: str) -> list[str]:
        records, end = [], 0
        while match := self._record.match(block, end):
            records.append(match[0])
            end = match.end()
        return records

    def stream(self) -> io.TextIOWrapper:
        self._handle.seek(0)
        return _Borrowed(self._handle, self.encoding, newline="")

    def _sample(self) -> bytes:
        """The stretch that first leaves ASCII, since only that can tell the encoding."""
        self._handle.seek(0)
        chunks = iter(partial(self._handle.read, 2**20), b"")
        head = next(chunks, b"")
        telling = next((one for one in chain([head], chunks) if not one.isascii()), head)
        return telling + next(chunks, b"")


class _Borrowed(io.TextIOWrapper):
    """Leaves the file open."""

    def close(self) -> None:
        pass


def _delimiter(head: str, no_header: bool) -> str:
    """The one that gives the most consecutive lines the same number of fields."""
    lines = [line.strip(" ") for line in re.split(r"[\r\n]+", re.sub(_QUOTED, "q", head))]
    lines = [re.sub(" +", " ", line) for line in lines if line.strip()][:100]
    one_name = not no_header and any("," in line for line in lines) and "," not in lines[0]
    if one_name and all(re.fullmatch(r"-?\d+(,\d+)?|NA", line) for line in lines[1:]):
        return ";"  # One column with decimal commas.

    def merit(mark: str) -> tuple[float, ...]:
        counts = [line.count(mark) for line in lines]
        if median_high(counts[len(counts) // 3 :] or [0]) == 0:
            return (0,)
        run, count = max((len([*same]), n) for n, same in groupby(counts) if n)
        # Spaces also pad cells, and commas are also decimal marks.
        halved = mark == " " and not all(counts)
        return run / (1 + halved), mark not in ", ", mark != " ", count

    return max(",;\t| ", key=merit)
