"""CSV that a spreadsheet opens without running or rewriting any of its text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

from starlette.responses import Response

from checkrein.core.text import printable

_FORMULA = re.compile(r"\s*[=+\-@']")
# Such as 007, 1e5, 3-4 and a long id, which would lose digits or become a date. A plain small number stays as it is.
_REWRITTEN = re.compile(r"(?!(0|[1-9]\d{0,10})$)[\s($.]*\d[\d\s.,:/%eE+\-)]*")


def as_text_cell(text: str) -> str:
    """An apostrophe makes a cell text. It is also put before a text's own, so that a program can take one off."""
    text = printable(text, len(text))
    plain = unicodedata.normalize("NFKC", text)  # Some locales take a full-width sign for the usual one.
    return f"'{text}" if _FORMULA.match(plain) or _REWRITTEN.fullmatch(plain) else text


def csv_response(file_name: str, rows: Iterable[Sequence[object]]) -> Response:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(rows)
    # Without a byte order mark, Excel reads the file in the machine's own code page.
    body = written.getvalue().encode("utf-8-sig")
    return Response(body, media_type="text/csv", headers={"content-disposition": f'attachment; filename="{file_name}"'})
