"""CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

# A spreadsheet runs a cell that starts with one of these. Set to another separator, it starts cells at ; and tabs too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# It would turn these into numbers or dates, and lose their zeros.
_NUMBER_LIKE = re.compile(r"[\d\s.,:/%+\-eE]*\d[\d\s.,:/%+\-eE]*|(?i:true|false)")


def as_csv(heads: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """With a byte order mark, without which Excel misreads accents."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(heads)
    table.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", f"'{value}" if _NUMBER_LIKE.fullmatch(value) else value)
    return value
