"""The records of JSON, Parquet and TMX files."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tf_debleu.corpora.files import PARQUET, File, Reader, unpacked
from tf_debleu.corpora.names import safe_name
from tf_debleu.errors import InputError

HEAD_ROWS = 100
_MAX_ARRAY_LINE = 200_000_000
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

# A column's short name, and a full one that no other has: text and review.text, or en and en-us.
Key = tuple[str, str]
Row = dict[Key, Any]


def reader_of_records(path: File) -> Callable[[File, Reader], Iterator[Row]] | None:
    """By a file's first bytes, or else its name. None for any other table."""
    with unpacked(path) as file:
        # What is looked for is ASCII, so this does for UTF-16 and UTF-32 too.
        head = file.peek().replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    if not head:
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    if re.match(PARQUET, head):
        return _parquet
    if re.match(rb"<(\?xml|!DOCTYPE tmx|tmx)", head) or ".tmx" in path.name.lower():
        return translation_units
    if re.match(rb"\[\s*\{", head):
        return _json_array
    if re.match(rb"""\{\s*["'}]""", head) or re.search(r"(?i)\.jsonl?$", path.name):
        return _json_lines
    return None


def flatten(record: Mapping[str, Any], above: str = "") -> Row:
    """Lifts inner fields, as in {"translation": {"de": ..., "en": ...}}."""
    row: Row = {}
    for key, value in record.items():
        name = safe_name(key)
        if isinstance(value, dict):
            row |= flatten(value, f"{above}{name}.")
        else:
            row[name, above + name] = value
    return row


def _json_lines(path: File, reader: Reader) -> Iterator[Row]:
    for number, line in enumerate(reader.lines(path), 1):
        if line.strip():
            yield from _parse(line, path, number, is_array=False)


def _json_array(path: File, reader: Reader) -> Iterator[Row]:
    return _parse("".join(reader.lines(path, _MAX_ARRAY_LINE)), path, 1, is_array=True)


def _parse(text: str, path: File, number: int, is_array: bool) -> Iterator[Row]:
    try:
        value = json.loads(text, strict=False)
        if _SURROGATE.search(text):  # JSON can spell half of a pair, which is not text.
            json.dumps(value, ensure_ascii=False).encode()
        yield from map(flatten, value if is_array else [value])
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}, line {getattr(error, 'lineno', 1) if is_array else number}, is not a valid "
            "JSON object. Write one whole object on each line, or one array of objects."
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


def translation_units(path: File, reader: Reader) -> Iterator[Row]:
    """A TMX file's segments by language, with the header's source language first."""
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
                # These hold the original document's markup, not its text.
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
                while unit.getprevious() is not None:  # So the file is never held whole.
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
