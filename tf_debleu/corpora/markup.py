"""Parses XML without reading any other file or address."""

from collections.abc import Iterator
from typing import IO, Any

from tf_debleu.corpora.files import File, Reader, unpacked
from tf_debleu.errors import InputError

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_PROLOG = rb"(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+"

Element = Any  # lxml's


def with_root(names: bytes) -> bytes:
    """A regular expression for the first bytes of a file whose root has one of these names."""
    return rb"(?si)%s<(?:\w+:)?(?:%s)[\s/>]" % (_PROLOG, names)


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def parsed(
    file: IO[bytes], encoding: str | None, names: tuple[str, ...], path: object, kind: str
) -> Iterator[Element]:
    """Yields each element that has one of `names`, in any namespace, once it has ended."""
    from lxml import etree

    try:
        for _, element in etree.iterparse(
            file,
            tag=[f"{{*}}{name}" for name in names],
            encoding=encoding,
            resolve_entities="internal",
            remove_comments=True,
            remove_pis=True,
        ):
            yield element
    except (etree.XMLSyntaxError, LookupError) as error:
        raise InputError(
            f"{path} is not valid {kind} ({' '.join(str(error).split())}). Export it again, or "
            "give --encoding if it is not in the one that it declares."
        ) from error


def streamed(path: File, reader: Reader, names: tuple[str, ...], kind: str) -> Iterator[Element]:
    """Like `parsed`, but frees each element's earlier siblings, so that memory stays flat."""
    with unpacked(path) as file:
        for element in parsed(file, reader.encoding, names, path, kind):
            yield element
            while element.getprevious() is not None:
                element.getparent().remove(element.getprevious())
