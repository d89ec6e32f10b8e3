"""Choosing a multilingual model's language tokens, such as `deu_Latn` for a column named `de`."""

from collections.abc import Sequence

import langcodes

from tf_debleu.errors import InputError
from tf_debleu.runs.model_files import TOKENIZER_CONFIG_FILE, ModelFiles
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.tokenizer_files import read_tokenizer

# Usual names of columns, which happen to be the codes of languages too.
_NOT_LANGUAGES = {"src", "tgt", "trg", "in", "out", "ref", "hyp", "old", "new", "raw"}
# Languages whose usual code has no link to the one that some model uses.
_OTHER_CODES = {"no": "nb", "ns": "nso"}


def with_languages(files: ModelFiles, settings: TranslationSettings, source: str) -> ModelFiles:
    """A flag decides, or else the data's names, or else the model's files. `source` is a sample."""
    tokenizer = read_tokenizer(files)
    stored, sides = files.json(TOKENIZER_CONFIG_FILE), ["source", "target"]
    starts = [files.generation.get(f"{role}_token_id") for role in ("forced_bos", "decoder_start")]
    starts.append(files.config.get("decoder_start_token_id"))
    forced = [token for i in starts for token in tokenizer.languages if tokenizer.ids[token] == i]
    defaults = {"source": stored.get("src_lang"), "target": [*forced, stored.get("tgt_lang")][0]}
    if not tokenizer.languages:
        sides = []
    elif files.config["model_type"] == "marian":  # The user may have typed its one token already.
        sides = [] if (settings.prefix.strip() or source).startswith(">>") else ["target"]

    chosen = {}
    for side in ("source", "target"):
        flag, column = getattr(settings, f"{side}_language"), getattr(settings, side)
        if side not in sides:
            if flag:
                raise InputError(
                    f"{files.name} needs no token for the {side} language. "
                    f"Leave out --{side}_language."
                )
            continue
        is_language = column and column.lower() not in _NOT_LANGUAGES and _parsed(column)
        name = flag or (column if is_language else defaults[side])
        if not (token := name and language_token(name, tokenizer.languages)):
            cause = f"has no token for the language {name!r}"
            if not name:
                cause = f"must be told the {side} language, which {column!r} does not name"
            codes = sorted(map(_code, tokenizer.languages), key=lambda x: x[:1] != (name or "")[:1])
            raise InputError(
                f"{files.name} {cause}. Give --{side}_language, as one of its {len(codes)} codes, "
                f"such as {', '.join(codes[:12])}."
            )
        chosen[f"{side}_language"] = token
    return files.adapted(**chosen)


def language_token(name: str, tokens: Sequence[str]) -> str | None:
    """The token for the same language and script as `name`, and for its region if there is one."""
    if exact := [token for token in tokens if name in (token, _code(token))]:
        return exact[0]
    if not (wanted := _parsed(name)):
        return None

    def distance(token: str) -> tuple[bool, ...] | None:
        found = _parsed(_code(token))
        if not found or _broad(found) != _broad(wanted):
            return None
        # Some models have one token for a language, whatever its script.
        if found.script and found.script != wanted.maximize().script:
            return None
        has_other_region = found.territory not in (None, wanted.territory)
        return has_other_region, found.territory != wanted.territory, not found.script

    distances = {token: d for token in tokens if (d := distance(token))}
    return min(distances, key=distances.__getitem__, default=None)


def _code(token: str) -> str:
    return token.strip("_<>")


def _parsed(code: str) -> langcodes.Language | None:
    try:
        language = langcodes.Language.get(code.removesuffix("_XX"))
    except ValueError:
        return None
    return language if language.language and language.is_valid() else None


def _broad(language: langcodes.Language) -> str | None:
    """One code for a language and its main variety: `ar` for Standard Arabic, `arb`."""
    code = language.prefer_macrolanguage().language
    return _OTHER_CODES.get(code or "", code)
