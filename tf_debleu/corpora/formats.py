"""Tables whose rows name their own columns: JSON, Parquet and TMX.

A format is a function that yields rows, and an entry in `FORMATS`.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tf_debleu.corpora.files import COMPRESSED, PARQUET, File, Reader, unpacked
from tf_debleu.corpora.names import safe_name
from tf_debleu.errors import InputError

# How many rows are read to find a table's columns.
HEAD_ROWS = 100
_MAX_ARRAY_LINE = 200_000_000
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

# A column's short name and its unique one: ("text", "review.text"), ("en", "en-us"), ("de", "2").
Key = tuple[str, str]
Row = dict[Key, Any]


def flatten(record: Mapping[str, Any], prefix: str = "") -> Row:
    """Makes columns of nested fields, as in {"translation": {"de": ..., "en": ...}}."""
    row: Row = {}
    for key, value in record.items():
        name = safe_name(key)
        if isinstance(value, dict):
            row |= flatten(value, f"{prefix}{name}.")
        else:
            row[name, prefix + name] = value
    return row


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


def _tmx(path: File, reader: Reader) -> Iterator[Row]:
    """A row for each translation unit and a column for each language, the source's first."""
    from lxml import etree

    source = None
    try:
        with unpacked(path) as file:
            for _, unit in etree.iterparse(
                file,
                tag=("{*}header", "{*}tu"),
                encoding=reader.encoding,
                resolve_entities="internal",
                remove_comments=True,
                remove_pis=True,
            ):
                source = source or _language(unit.get("srclang", ""))
                # These elements hold the original document's markup, not its text.
                etree.strip_elements(
                    unit, "{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut", with_tail=False
                )
                texts: Row = {}
                for segment in unit.iterfind("{*}tuv/{*}seg"):
                    language = _language(segment.xpath("string(../@xml:lang | ../@lang)"))
                    texts.setdefault(language, []).append("".join(segment.itertext()))
                if texts:
                    order = sorted(texts, key=lambda language: language[0] != source[0])
                    yield {key: texts[key] if texts[key][1:] else texts[key][0] for key in order}
                while unit.getprevious() is not None:  # Free the units already read.
                    unit.getparent().remove(unit.getprevious())
    except (etree.XMLSyntaxError, LookupError) as error:
        raise InputError(
            f"{path} is not valid TMX ({' '.join(str(error).split())}). Export it again, or "
            "give --encoding if it is not in the one that it declares."
        ) from error
    if source is None:
        raise InputError(f"{path} is XML, but not TMX. Save it as TMX or CSV first.")


def _language(code: str) -> Key:
    name = safe_name(code)
    return re.split("[-_]", name)[0], name


# File suffix -> a regular expression for the first bytes, and the function that yields rows.
FORMATS: dict[str, tuple[bytes, Callable[[File, Reader], Iterator[Row]]]] = {
    "parquet": (PARQUET, _parquet),
    "tmx": (rb"<(\?xml|!DOCTYPE tmx|tmx)", _tmx),
    "json": (rb"\[\s*\{", _json_array),
    "jsonl": (rb"""\{\s*["'}]""", _json_lines),
}


def format_of(path: File) -> str:
    """The suffix that the file's first bytes call for, or else the one that it has."""
    with unpacked(path) as file:
        # Without zero bytes and byte-order marks, ASCII patterns match UTF-16 and UTF-32 too.
        head = file.peek().replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    if not head:
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    suffix = re.sub(rf"{COMPRESSED}$", "", path.name.lower()).rpartition(".")[2]
    return next((name for name, (start, _) in FORMATS.items() if re.match(start, head)), suffix)
