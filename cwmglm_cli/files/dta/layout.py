"""Where everything is in a .dta file (`help dta` in Stata).

Sections are walked by their computed sizes. Real files have wrong entries in their map, and stale
tags in their padding, so the map is never read and tags are never searched for.
"""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import BinaryIO, Literal

import numpy as np

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import encoding_of

NUMBERS = ("i1", "i2", "i4", "f4", "f8")
STRL, ALIAS = "strL", "alias"
RELEASES = (102, 103, 104, 105, 108, 110, 111, 113, 114, 115, 117, 118, 119, 120, 121)
BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Release:
    """What differs between releases of the format."""

    number: int

    def _since(self, first: int, changes: dict[int, int]) -> int:
        return [first, *(size for since, size in changes.items() if self.number >= since)][-1]

    @property
    def tagged(self) -> bool:
        return self.number >= 117

    @property
    def index_bytes(self) -> int:
        """The size of a variable's number."""
        return 4 if self.number in (119, 121) else 2

    @property
    def longest_string(self) -> int:
        return 2045 if self.tagged else 244

    @property
    def entry_bytes(self) -> dict[str, int]:
        """The lists that describe the variables, in file order, and the size of an entry."""
        name = self._since(9, {110: 33, 118: 129})
        return {
            "variable_types": 2 if self.tagged else 1,
            "varnames": name,
            "sortlist": self.index_bytes,
            "formats": self._since(7, {105: 12, 114: 49, 118: 57}),
            "value_label_names": name,
            "variable_labels": self._since(32, {108: 81, 118: 321}),
        }

    @cached_property
    def kinds(self) -> dict[int, str]:
        """Type codes, and the numpy name of each."""
        if self.tagged:
            codes = {**dict(zip(range(65530, 65525, -1), NUMBERS, strict=True)), 32768: STRL}
            return {n: f"S{n}" for n in range(1, 2046)} | codes | {65525: ALIAS}
        if self.number >= 111:
            codes = dict(zip(range(251, 256), NUMBERS, strict=True))
            return {n: f"S{n}" for n in range(1, 245)} | codes
        return {n + 127: f"S{n}" for n in range(1, 129)} | dict(zip(b"bilfd", NUMBERS, strict=True))


def kind_bytes(kind: str) -> int:
    return 8 if kind == STRL else 0 if kind == ALIAS else int(kind[1:])


class Layout:
    """An open .dta file. Opening it reads as far as the first row."""

    order: Literal["little", "big"] = "little"

    def __init__(self, handle: BinaryIO, name: str, encoding: str | None = None) -> None:
        self.handle, self.name, self.encoding = handle, name, encoding
        self.encodings: set[str] = set()
        """Of the text that has been read. Stata carries old text into new files unchanged."""
        self.size = handle.seek(0, os.SEEK_END)
        handle.seek(0)
        tagged = self._take(1) == b"<"
        handle.seek(0)
        count = self._tagged_header() if tagged else self._plain_header()
        self.header_end = handle.tell()
        if tagged:
            self._section("map", 14 * 8)
        self.lists = {name: self._list(name, count) for name in self.release.entry_bytes}
        self.characteristics_start = handle.tell()
        self._characteristics = list(self._characteristic_places())
        self._tag("<data>")
        self.data_start = handle.tell()
        self.names = tuple(map(self.text, self.lists["varnames"]))
        self.kinds = [self._kind(code) for code in self.lists["variable_types"]]
        self.offsets = [0, *accumulate(map(kind_bytes, self.kinds))]
        self.row_bytes = self.offsets[-1]
        if len(set(self.names) - {""}) < count:
            raise self.damaged("its variable names are blank or repeated")
        self._skip(self.rows * self.row_bytes)
        self.data_end = handle.tell()
        self._tag("</data>")

    def texts(self, cells: Sequence[bytes]) -> list[str]:
        """Cells that have one encoding. Latin-1 keeps apart those that no other would read."""
        encoding = self.encoding or encoding_of(b" ".join(cells), ("utf-8", "cp1252"), "latin-1")
        self.encodings.add(encoding)
        decoder = codecs.getincrementaldecoder(encoding)  # A width may have cut the last letter.
        return [decoder().decode(cell) for cell in cells]

    def text(self, field: bytes) -> str:
        return self.texts([field.partition(b"\0")[0]])[0]

    def characteristics(self) -> Iterator[tuple[tuple[str, str], str]]:
        """The variable and name of each, and its text."""
        size = self.release.entry_bytes["varnames"]
        for raw in (self.bytes_at(*place) for place in self._characteristics):
            yield (
                (self.text(raw[:size]), self.text(raw[size : 2 * size])),
                self.text(raw[2 * size :]),
            )

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.name} is not a Stata file, or is damaged: {cause}.")

    def dtype(self, kind: str) -> np.dtype[np.generic]:
        return np.dtype("u8" if kind == STRL else kind).newbyteorder(self.order)

    def blocks(self, added: int = 0) -> Iterator[tuple[slice, bytes]]:
        """Runs of whole rows: their numbers and their bytes. Each is to grow by `added` bytes."""
        step = max(1, BLOCK_BYTES // max(1, self.row_bytes + added))
        for start in range(0, self.rows, step):
            stop = min(start + step, self.rows)
            yield (
                slice(start, stop),
                self.bytes_at(
                    self.data_start + start * self.row_bytes, (stop - start) * self.row_bytes
                ),
            )

    def bytes_at(self, start: int, size: int) -> bytes:
        self.handle.seek(start)
        return self._take(size)

    @cached_property
    def tail(self) -> Tail:
        """What follows the rows."""
        self.handle.seek(self.data_end)
        self._tag("</data><strls>")
        strls = dict(self._strls())
        self._tag("</strls>")
        labels_start = self.handle.tell()
        self._tag("<value_labels>")
        labels = dict(self._value_labels())
        self._tag("</value_labels>")
        labels_end = self.handle.tell()
        self._tag("</stata_dta>")
        return Tail(strls, labels, labels_start, labels_end)

    def _tagged_header(self) -> int:
        self.release = Release(117)
        self._tag("<stata_dta><header>")
        digits = self._section("release", 3)
        self._set_release(int(digits) if digits.isdigit() else 0, tagged=True)
        self._set_order(self._section("byteorder", 3), big=b"MSF", little=(b"LSF",))
        modern = self.release.number >= 118
        self.count_at = self.handle.tell() + len("<K>")
        count = int.from_bytes(self._section("K", self.release.index_bytes), self.order)
        self.rows = int.from_bytes(self._section("N", 8 if modern else 4), self.order)
        self._tag("<label>")
        self.label = self.text(self._take(self._integer(2 if modern else 1)))
        self._tag("</label><timestamp>")
        self._skip(self._integer(1))
        self._tag("</timestamp></header>")
        return count

    def _plain_header(self) -> int:
        number = self._integer(1)
        self._set_release(number, tagged=False)
        self._set_order(self._take(3)[:1], big=b"\1", little=(b"\0", b"\2"))
        self.count_at = self.handle.tell()
        count = self._integer(2)
        self.rows = self._integer(2 if number == 102 else 4)
        self.label = self.text(self._take(81 if number >= 108 else 32))
        self._skip(18 if number >= 105 else 0)  # The time stamp.
        return count

    def _set_release(self, number: int, *, tagged: bool) -> None:
        self.release = Release(number)
        if number not in RELEASES or self.release.tagged != tagged:
            raise self.damaged("it does not start with a known release (102 to 121)")

    def _set_order(self, mark: bytes, *, big: bytes, little: tuple[bytes, ...]) -> None:
        if mark != big and mark not in little:
            raise self.damaged("its byte order is unknown")
        self.order = "big" if mark == big else "little"

    def _list(self, name: str, count: int) -> list[bytes]:
        size = self.release.entry_bytes[name]
        raw = self._section(name, size * (count + (name == "sortlist")))
        return [raw[start : start + size] for start in range(0, len(raw), size)]

    def _kind(self, code: bytes) -> str:
        if (kind := self.release.kinds.get(int.from_bytes(code, self.order))) is None:
            raise self.damaged("a variable has an unknown type")
        return kind

    def _characteristic_places(self) -> Iterator[tuple[int, int]]:
        if self.release.tagged:
            self._tag("<characteristics>")
            while self._accept(b"<ch>"):
                yield self._skip(self._integer(4))
                self._tag("</ch>")
            self._tag("</characteristics>")
        elif self.release.number >= 105:
            length_bytes = 4 if self.release.number >= 110 else 2
            while self._integer(1):
                yield self._skip(self._integer(length_bytes))
            if self._integer(length_bytes):
                raise self.damaged("its characteristics do not end")

    def _strls(self) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
        while self.release.tagged and self._accept(b"GSO"):
            variable, row = self._integer(4), self._integer(4 if self.release.number == 117 else 8)
            self._skip(1)
            yield (variable, row), self._skip(self._integer(4))

    def _value_labels(self) -> Iterator[tuple[str, dict[float, str]]]:
        name_bytes = self.release.entry_bytes["varnames"]
        if self.release.tagged:
            while self._accept(b"<lbl>"):
                yield self._label_table(name_bytes)
                self._tag("</lbl>")
            return
        while self.size - self.handle.tell() > name_bytes:  # Less is a stray line end.
            yield self._label_table(name_bytes) if self.release.number >= 108 else self._old_table()

    def _label_table(self, name_bytes: int) -> tuple[str, dict[float, str]]:
        self._skip(4)
        name = self.text(self._take(name_bytes + 3)[:name_bytes])
        count, text_bytes = self._integer(4), self._integer(4)
        starts, codes = np.frombuffer(self._take(8 * count), self.dtype("i4")).reshape(2, count)
        text = self._take(text_bytes) + b"\0"
        texts = self.texts([text[start : text.find(b"\0", start)] for start in starts.tolist()])
        return name, dict(zip(map(float, codes.tolist()), texts, strict=True))

    def _old_table(self) -> tuple[str, dict[float, str]]:
        count = self._integer(2)
        name = self.text(self._take(10)[:9])
        codes = np.frombuffer(self._take(2 * count), self.dtype("i2")).tolist()
        return name, {float(code): self.text(self._take(8)) for code in codes}

    def _section(self, name: str, size: int) -> bytes:
        self._tag(f"<{name}>")
        content = self._take(size)
        self._tag(f"</{name}>")
        return content

    def _tag(self, tag: str) -> None:
        if self.release.tagged and not self._accept(tag.encode()):
            raise self.damaged(f"{tag} is not at byte {self.handle.tell()}")

    def _accept(self, expected: bytes) -> bool:
        if (found := self.handle.read(len(expected))) != expected:
            self.handle.seek(-len(found), os.SEEK_CUR)
        return found == expected

    def _integer(self, size: int) -> int:
        return int.from_bytes(self._take(size), self.order)

    def _take(self, size: int) -> bytes:
        if self.handle.tell() + size > self.size or len(raw := self.handle.read(size)) < size:
            raise self.damaged("it ends early")
        return raw

    def _skip(self, size: int) -> tuple[int, int]:
        """Gives the start and the size of what was passed."""
        if self.handle.tell() + size > self.size:
            raise self.damaged("it ends early")
        return self.handle.seek(size, os.SEEK_CUR) - size, size


@dataclass(frozen=True)
class Tail:
    strls: dict[tuple[int, int], tuple[int, int]]  # (variable, row) to (start, size)
    value_labels: dict[str, dict[float, str]]
    labels_start: int
    labels_end: int
