"""Tables whose rows name their own columns: JSON, Parquet and translators' files.

A format is a function that yields rows, and an entry in `FORMATS`.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tf_debleu.corpora import po, tmx, wmt, xliff
from tf_debleu.corpora.files import COMPRESSED, PARQUET, File, Reader, first_bytes
from tf_debleu.corpora.rows import Row, flatten
from tf_debleu.errors import InputError

_MAX_ARRAY_LINE = 200_000_000
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Format(NamedTuple):
    start: bytes  # a regular expression for the first bytes
    rows: Callable[[File, Reader], Iterator[Row]]
    # Whether its columns are languages. A new one may then begin in any row.
    of_languages: bool = False


def _json_lines(path: File, reader: Reader) -> Iterator[Row]:
    for number, line in enumerate(reader.lines(path), 1):
        if line.strip():
            yield from _parse_json(line, path, number)


def _json_array(path: File, reader: Reader) -> Iterator[Row]:
    return _parse_json("".join(reader.lines(path, _MAX_ARRAY_LINE)), path, None)


def _parse_json(text: str, path: File, line: int | None) -> Iterator[Row]:
    """`text` is the object on that `line`, or with None the whole file's array."""
    try:
        value = json.loads(text, strict=False)
        if _SURROGATE.search(text):  # An escape for half of a surrogate pair fails to encode.
            json.dumps(value, ensure_ascii=False).encode()
        yield from map(flatten, [value] if line else value)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}, line {line or getattr(error, 'lineno', 1)}, is not a valid JSON object. "
            "Write one whole object on each line, or one array of objects."
        ) from error


def _parquet(path: File, _: Reader) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20)
            # pandas stores its index as a column.
            names = [name for name in table.schema_arrow.names if name != "__index_level_0__"]
            for batch in table.iter_batches(1000, columns=names, use_threads=False):
                yield from map(flatten, batch.to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged or cut short. Copy or save it again.") from error


# A file whose first bytes fit none of these goes by its suffix.
FORMATS = {
    "parquet": Format(PARQUET, _parquet),
    "json": Format(rb"\[\s*\{", _json_array),
    "jsonl": Format(rb"""\{\s*["'}]""", _json_lines),
    "po": Format(po.START, po.rows, of_languages=True),
    "xliff": Format(xliff.START, xliff.rows, of_languages=True),
    "wmt": Format(wmt.XML_START, wmt.xml_rows, of_languages=True),
    "sgml": Format(wmt.SGML_START, wmt.sgml_rows),
    "tmx": Format(tmx.START, tmx.rows, of_languages=True),
    "xml": Format(rb"<\?xml", tmx.rows, of_languages=True),  # TMX's reader says what is wrong.
}


def format_by_content(head: bytes) -> str | None:
    return next((name for name, kind in FORMATS.items() if re.match(kind.start, head)), None)


def format_of(path: File) -> str:
    """The format that the file's first bytes call for, or else its suffix."""
    if not (head := first_bytes(path)):
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    suffix = re.sub(rf"{COMPRESSED}$", "", path.name.lower()).rpartition(".")[2]
    return format_by_content(head) or suffix
