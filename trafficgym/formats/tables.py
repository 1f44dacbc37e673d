"""Tables of named columns, written as CSV or Parquet."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trafficgym.formats.outputs import writing
from trafficgym.plugins import require

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that looks like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return "" if isinstance(value, float) and math.isnan(value) else value


def csv_text(columns: Mapping[str, Any]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    lists = (
        column.tolist() if hasattr(column, "tolist") else column for column in columns.values()
    )
    writer.writerows(zip(*(map(_cell, values) for values in lists), strict=True))
    return text.getvalue()


def csv_of_rows(rows: Sequence[Mapping[str, Any]]) -> str:
    return csv_text({name: [row[name] for row in rows] for name in rows[0]})


def write_table(columns: Mapping[str, Any], path: str | Path) -> None:
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"{path}: expected a name that ends in .csv or .parquet")
    with writing(path) as draft:
        if path.suffix.lower() == ".csv":
            draft.write_text(csv_text(columns), encoding="utf-8")
        else:
            table = require("pyarrow", "parquet").table(dict(columns))
            require("pyarrow.parquet", "parquet").write_table(table, draft)
