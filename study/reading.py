"""The one reader of researchers' CSV files."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from study.errors import UserError

MAX_MEGABYTES = 100
_MAX_BYTES = MAX_MEGABYTES * 1_000_000
_SEPARATORS = ",;\t|"
# In a file of one column, a typed comma is part of the text.
_NO_SEPARATOR = "\x1f"
_ROWS_SEARCHED = 100

csv.field_size_limit(_MAX_BYTES)


@dataclass(frozen=True)
class _Header:
    row: int
    separator: str
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return _names(self.cells)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip('"').lower() for cell in cells]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _text(source: Path | bytes, name: str) -> str:
    if isinstance(source, Path):
        try:
            with source.open("rb") as file:
                source = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"Cannot read {name}: {error.strerror}.") from error
    if len(source) > _MAX_BYTES:
        raise UserError(
            f"{name} is larger than the limit of {MAX_MEGABYTES} MB. Split it into several files."
        )
    try:
        return source.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{name} is not UTF-8 text (see line {line}). In your spreadsheet, save it as 'CSV UTF-8'."
        ) from error


def _first_rows(text: str, separator: str) -> list[_Header]:
    rows = islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), _ROWS_SEARCHED)
    return [_Header(row, separator, cells) for row, cells in enumerate(rows, 1) if _filled(cells)]


def _likeliest_header(samples: list[list[_Header]]) -> _Header:
    """The first well-filled row, under the separator that gives the most rows one width."""
    best, most = samples[0][0], 0
    for rows in filter(None, samples):
        width, count = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
        fullest = max(_filled(row.cells[:width]) for row in rows)
        headers = [row for row in rows if len(row.cells) >= width and 2 * _filled(row.cells) > fullest]
        if width > 1 and count > most and headers:
            best, most = headers[0], count
    return best


def _find_header(text: str, required: Sequence[str], name: str) -> _Header:
    samples = [_first_rows(text, separator) for separator in _SEPARATORS]
    if not all(samples):
        raise UserError(f"{name} is empty. It needs a row of column names, and the data below that.")
    matches = [row for rows in samples for row in rows if required and set(required) <= set(row.names)]
    if matches:
        return min(matches, key=lambda header: (header.row, -len(header.cells)))
    header = _likeliest_header(samples)
    if missing := [column for column in required if column not in header.names]:
        found = ", ".join(f"'{column[:40]}'" for column in header.names[:20] if column)
        wanted = " or ".join(f"'{column}'" for column in missing)
        raise UserError(f"{name} has no {wanted} column. Row {header.row} names these columns: {found}.")
    return header


def _rows_below(header: _Header, text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    width = len(header.cells)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=header.separator if width > 1 else _NO_SEPARATOR,
        skipinitialspace=any(cell.startswith(" ") for cell in header.cells[1:]),
        strict=True,
    )
    row = 0
    try:
        for row, cells in enumerate(reader, 1):
            # With one column, only a blank line is an empty row; "" is an empty message.
            if row <= header.row or not (_filled(cells) if width > 1 else cells):
                continue
            if _filled(cells[width:]):
                raise UserError(
                    f"{name}, row {row}: {len(cells)} cells under {width} column names. "
                    f"Put double quotes around text that contains {header.separator!r}."
                )
            if width == 1 or _names(cells) != header.names:  # Joined files repeat their header.
                yield row, cells[:width] + [""] * (width - len(cells))
    except csv.Error as error:
        raise UserError(
            f"{name}, row {row + 1}: a double quote is not closed, or text follows it. "
            'Quote the whole cell, and write a quote inside it twice ("").'
        ) from error


def read_table(source: Path | bytes, required: Sequence[str], name: str = "") -> pd.DataFrame:
    """A CSV file as text, with lower-case column names, indexed by the row numbers a spreadsheet shows."""
    name = name or (source.name if isinstance(source, Path) else "The file")
    text = _text(source, name)
    header = _find_header(text, [column.lower() for column in required], name)
    columns = [column or f"column {place}" for place, column in enumerate(header.names, 1)]
    if doubled := [column for column, count in Counter(columns).items() if count > 1]:
        raise UserError(f"{name}, row {header.row}: two columns are named '{doubled[0]}'. Rename one.")
    rows = dict(_rows_below(header, text, name))
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=int, name="row"), columns, dtype=str)
    unnamed = [column for column, given in zip(columns, header.names, strict=True) if not given]
    return table.drop(columns=[column for column in unnamed if not _filled(list(table[column]))])
