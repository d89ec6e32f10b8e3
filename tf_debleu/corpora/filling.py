"""Fills the empty entries of a translator's file, and leaves all else as it was."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from tf_debleu.corpora.files import MAX_LINE_LENGTH, Notify, first_bytes, too_long
from tf_debleu.corpora.formats import format_by_content
from tf_debleu.corpora.po import Catalogue
from tf_debleu.corpora.rows import language_key
from tf_debleu.corpora.xliff_filling import XliffFile

FileToFill = Catalogue | XliffFile

_KINDS: dict[str | None, type[FileToFill]] = {"po": Catalogue, "xliff": XliffFile}
# A run's target may be any column's name, such as "simple", which says nothing of its language.
_LANGUAGE_CODE = re.compile(r"[a-z]{2}([-_][a-z0-9]+)*")


def file_to_fill(path: Path | None, encoding: str | None) -> FileToFill | None:
    """None unless `path` is a gettext or XLIFF file."""
    if path and path.is_file() and (kind := _KINDS.get(format_by_content(first_bytes(path)))):
        return kind(path, encoding)
    return None


def fill(
    file: FileToFill,
    translate: Callable[[list[str]], Sequence[str]],
    target: str | None,
    notify: Notify,
) -> bytes:
    """The file's new content. `target` is the name of what `translate` writes."""
    language = target.replace("_", "-") if target and _LANGUAGE_CODE.fullmatch(target) else ""
    wanted = {language_key(code)[0] for code in file.languages if code}
    if language and (others := sorted(wanted - {language_key(language)[0]})):
        notify(f"The file asks for {', '.join(others)}, but this run writes {language}.")
    if any(len(source) > MAX_LINE_LENGTH for source in file.sources):
        raise too_long("An entry of the file")
    texts = [unicodedata.normalize("NFC", source.strip()) for source in file.sources]
    distinct = list(dict.fromkeys(texts))
    found = dict(zip(distinct, translate(distinct) if distinct else [], strict=True))
    outputs = []
    for source, text in zip(file.sources, texts, strict=True):
        # Programs join strings by the spaces around them, and msgfmt checks their line breaks.
        before, _, after = source.partition(source.strip())
        outputs.append(before + (found[text].strip() or text) + after)
    return file.filled(outputs, language, notify)
