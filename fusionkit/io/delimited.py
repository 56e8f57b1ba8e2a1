"""CSV and its kin."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import polars as pl

from fusionkit.io.header import HEAD_ROWS, find_header
from fusionkit.io.numbers import NumberStyle
from fusionkit.io.options import ReadOptions
from fusionkit.io.tables import ROW, Table, text_frame

SEPARATORS = "\t;|,"  # a tie goes to the first, as commas may be decimal marks
BLOCK_SIZE = 2**23


class DelimitedTable(Table):
    """A text table, read in blocks of whole rows."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.encoding = path, options.encoding
        with self._open() as file:
            lines = list(itertools.islice(file, HEAD_ROWS))
            self.separator = options.separator or max(SEPARATORS, key=lambda s: _fit(lines, s))
            rows = list(_split(lines, self.separator))
        self.comma_is_usual = self.separator == ";"
        self.names, self.skip = find_header(rows, path, options)
        self.head = text_frame(rows[self.skip :], len(self.names))

    def batches(self, numeric: Sequence[str], style: NumberStyle) -> Iterator[pl.DataFrame]:
        first = self.skip + 1
        with self._open() as file:
            for _ in itertools.islice(_split(file, self.separator), self.skip):
                pass
            while block := file.read(BLOCK_SIZE):
                block += file.readline()
                if '"' in block and block.count('"') % 2:  # it may end inside a quoted cell
                    block += _through_next_quote(file)
                frame = self._typed(block, numeric, style)
                if frame is None:
                    frame = self._as_text(block, first)
                yield frame.with_row_index(ROW, first)
                first += len(frame)

    def _typed(self, block: str, numeric: Sequence[str], style: NumberStyle) -> pl.DataFrame | None:
        """The quick way, which is all that a clean block needs."""
        commas = style.decimal == ","
        if block[0] == "\n" or (commas and "." in block) or ('"' in block and ' "' in block):
            return None
        try:
            return pl.read_csv(
                block.encode(),
                has_header=False,
                separator=self.separator,
                schema={**self.head.schema, **dict.fromkeys(numeric, pl.Float64)},
                null_values=dict.fromkeys(numeric, "NA"),
                decimal_comma=commas,
            )
        except pl.exceptions.PolarsError:
            return None

    def _as_text(self, block: str, first: int) -> pl.DataFrame:
        rows, width = list(_split(io.StringIO(block), self.separator)), len(self.names)
        for number, row in enumerate(rows, first):
            if "".join(row[width:]).strip():
                raise ValueError(
                    f"{self.where(number)} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around cells that hold {self.separator!r}, or pass --separator."
                )
        return text_frame(rows, width)

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[str]]:
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Try cp1252.") from None
        try:
            with self.path.open(encoding=self.encoding) as file:
                yield file
        except UnicodeError as error:
            raise ValueError(
                f"{self.path} is not {self.encoding.removesuffix('-sig')} text. Pass --encoding "
                "with its own, such as cp1252 or utf-16, or save it as 'CSV UTF-8'."
            ) from error
        except csv.Error as error:
            raise ValueError(f"{self.path} has a quote that never closes ({error}).") from error


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _fit(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many rows the separator cuts into the commonest number of cells."""
    try:
        counts = Counter(len(row) for row in _split(lines, separator) if row)
    except csv.Error:
        return 0, False
    cutting = max((rows for cells, rows in counts.items() if cells > 1), default=0)
    return cutting * (cutting >= min(counts[1], 2)), not cutting and separator == ","


def _through_next_quote(file: IO[str]) -> str:
    lines = []
    for line in file:
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
