"""Fitting a pretrained model's files to a parallel corpus, and telling the user what changed."""

import collections
import unicodedata
from collections.abc import Callable, Collection, Sequence
from itertools import chain

from tf_debleu.models.building import explained_misfit
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.task import spread
from tf_debleu.tasks.translation.languages import with_languages
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.growth import grown

_SHOWN_TOKENS = 40
_SAMPLED_LINES = 5000
# A script with fewer of a side's letters than this is only in a few names or quotations.
_MAIN_SCRIPT_SHARE = 0.05
# As Unicode's names of letters begin.
_SCRIPTS_OF_NLLB = """ARABIC ARMENIAN BENGALI CJK CYRILLIC DEVANAGARI ETHIOPIC GEORGIAN GREEK
    GUJARATI GURMUKHI HANGUL HEBREW HIRAGANA KANNADA KATAKANA KHMER LAO LATIN MALAYALAM MYANMAR
    ORIYA SINHALA TAMIL TELUGU THAI TIBETAN TIFINAGH"""


def adapted(
    files: ModelFiles,
    settings: TranslationSettings,
    sources: Sequence[str],
    targets: Sequence[str],
    notify: Callable[[str], None],
    stand_ins: str = "",
) -> ModelFiles:
    """With its language tokens chosen, and able to read and write every character of the pairs.

    `stand_ins` are what training puts in place of some of their text.
    """
    known = len(files.adaptation.new_tokens)
    with explained_misfit(files):
        files = with_languages(files, settings, sources[0])
        files = grown(
            files, chain([settings.prefix, stand_ins], sources), chain([stand_ins], targets)
        )
    adaptation = files.adaptation
    languages = {"sources": adaptation.source_language, "targets": adaptation.target_language}
    if said := [f"{token} for the {side}" for side, token in languages.items() if token]:
        notify(f"Language tokens: {' and '.join(said)}.")
    if new := adaptation.new_tokens[known:]:
        shown = " ".join(x if x.isprintable() else ascii(x)[1:-1] for x in new[:_SHOWN_TOKENS])
        more = f" and {len(new) - _SHOWN_TOKENS:,} more" if len(new) > _SHOWN_TOKENS else ""
        notify(f"Added to the vocabulary, which could not spell the data: {shown}{more}")
    if lacking := _missing_scripts(sources, {*new}) | _missing_scripts(targets, {*new}):
        other = "hf://facebook/nllb-200-distilled-600M"
        if files.config["model_type"] == "m2m_100" or lacking.keys() - {*_SCRIPTS_OF_NLLB.split()}:
            other = "hf://facebook/bart-base, which spells any text in bytes"
        notify(
            f"Warning: the model lacks {', '.join(lacking.values())} in the data. It must learn "
            f"that script from your pairs alone. A model that has it: {other}."
        )
    return files


def _missing_scripts(lines: Sequence[str], new: Collection[str]) -> dict[str, str]:
    """A phrase for each main script of `lines`, if most of its letters are `new`."""
    counts = collections.Counter(filter(str.isalpha, "".join(spread(lines, _SAMPLED_LINES))))
    scripts, found = collections.defaultdict(list), {}
    for letter in counts:
        scripts[unicodedata.name(letter, "other").replace("-", " ").split()[0]].append(letter)
    for script, letters in scripts.items():
        missing = sum(letter in new for letter in letters)
        is_main = sum(map(counts.__getitem__, letters)) > _MAIN_SCRIPT_SHARE * counts.total()
        if is_main and missing > len(letters) / 2:
            name = "Han" if script == "CJK" else script.title()
            found[script] = f"{missing:,} of the {len(letters):,} {name} letters"
    return found
