"""Translation memories in TMX."""

from collections.abc import Iterator

from tf_debleu.config.data_rules import DataRule
from tf_debleu.corpora.files import File, Reader
from tf_debleu.corpora.inline_codes import InlineCodes
from tf_debleu.corpora.markup import XML_LANG, name_of, streamed, with_root
from tf_debleu.corpora.rows import SOURCE, Row, language_key
from tf_debleu.errors import InputError

START = with_root(b"tmx")
_CODES = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")


def rows(path: File, reader: Reader) -> Iterator[Row]:
    """A row for each unit and a column for each language. Several variants make a list."""
    from lxml import etree

    source = None
    for unit in streamed(path, reader, ("header", "tu"), "TMX"):
        source = source or unit.get("srclang", "").replace("*all*", "")
        if name_of(unit) == "header":
            continue
        if DataRule.MARKUP not in reader.rules:
            etree.strip_elements(unit, *_CODES, with_tail=False)
        codes, texts = InlineCodes(), Row()
        for segment in unit.iterfind("{*}tuv/{*}seg"):
            variant = segment.getparent()
            language = language_key(variant.get(XML_LANG) or variant.get("lang", ""))
            texts.setdefault(language, []).append(codes.text(segment))
        if texts:
            row = {key: listed if listed[1:] else listed[0] for key, listed in texts.items()}
            yield row | {SOURCE: language_key(source)}
    if source is None:
        raise InputError(f"{path} is XML, but not TMX, XLIFF or WMT's. Save it as one of those.")
