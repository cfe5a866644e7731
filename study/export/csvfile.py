"""CSV that opens correctly in Excel, R and pandas."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

BOM = "\ufeff"
"""Begins every CSV file, because Excel reads UTF-8 only after it."""

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _cell(value: Any, raw: bool) -> Any:
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, bool):
        return int(value)
    if (
        not raw
        and isinstance(value, str)
        and (value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r"))
    ):
        return "'" + value
    return value


def csv_lines(rows: Iterable[Iterable[Any]], raw: bool = False) -> str:
    """Unless `raw`, text that a spreadsheet would run as a formula gets an apostrophe in front."""
    lines = io.StringIO()
    csv.writer(lines, quoting=csv.QUOTE_MINIMAL).writerows(
        [_cell(value, raw) for value in row] for row in rows
    )
    return lines.getvalue()


def csv_rows(names: Sequence[str], rows: Iterable[Mapping[str, Any]], raw: bool = False) -> str:
    return csv_lines(([row.get(name) for name in names] for row in rows), raw)


def csv_table(names: Sequence[str], rows: Iterable[Mapping[str, Any]], raw: bool = False) -> str:
    return csv_lines([names], raw) + csv_rows(names, rows, raw)
