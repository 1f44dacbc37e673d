"""Tables of named columns, written as CSV or Parquet."""

import csv
import io
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from trafficgym.extras import require
from trafficgym.formats.outputs import writing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that looks like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return "" if isinstance(value, float) and math.isnan(value) else value


def csv_text(columns: Mapping[str, Any], has_header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if has_header:
        writer.writerow(columns)
    lists = (
        column.tolist() if hasattr(column, "tolist") else column for column in columns.values()
    )
    writer.writerows(zip(*(map(_cell, values) for values in lists), strict=True))
    return text.getvalue()


def csv_of_rows(rows: Sequence[Mapping[str, Any]]) -> str:
    return csv_text({name: [row[name] for row in rows] for name in rows[0]})


def dataframe_of_rows(rows: Sequence[Mapping[str, Any]]) -> Any:
    return require("pandas", "pandas").DataFrame(rows)


def write_table(columns: Mapping[str, Any], path: str | Path) -> None:
    write_parts([columns], path)


def write_parts(parts: Iterable[Mapping[str, Any]], path: str | Path) -> None:
    """One table from runs of its rows, of which only one is in memory at a time."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"{path}: expected a name that ends in .csv or .parquet")
    with writing(path) as draft:
        if path.suffix.lower() == ".csv":
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(csv_text(part, not index) for index, part in enumerate(parts))
        else:
            tables = (require("pyarrow", "parquet").table(dict(part)) for part in parts)
            first = next(tables)
            with require("pyarrow.parquet", "parquet").ParquetWriter(draft, first.schema) as file:
                for table in itertools.chain([first], tables):
                    file.write_table(table)
