"""A multilingual model's language tokens, from the names that data gives its languages."""

import json

import pytest

from tests import tiny_pretrained
from tf_debleu.errors import InputError
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.translation.languages import language_token, with_languages
from tf_debleu.tasks.translation.settings import TranslationSettings

NLLB = "ary_Arab arb_Arab deu_Latn nob_Latn pes_Arab swh_Latn tgl_Latn zho_Hans zho_Hant srp_Cyrl"
MARIAN = ">>pt_BR<< >>pt<< >>cmn_Hant<< >>cmn_Hans<< >>yue<< >>ces<<"


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (NLLB, {"de": "deu_Latn", "DE-at": "deu_Latn", "ger": "deu_Latn", "ar": "arb_Arab"}),
        (NLLB, {"zh": "zho_Hans", "zh_TW": "zho_Hant", "no": "nob_Latn", "fa": "pes_Arab"}),
        (NLLB, {"sw": "swh_Latn", "tl": "tgl_Latn", "sr": "srp_Cyrl", "ary_Arab": "ary_Arab"}),
        (NLLB, {"sr-Latn": None, "nl": None, "my column": None}),
        ("en_XX ar_AR pt_XX zh_CN", {"en-GB": "en_XX", "ar": "ar_AR", "pt_BR": "pt_XX"}),
        ("__he__ __zh__ __no__", {"iw": "__he__", "zh-CN": "__zh__", "nb": "__no__"}),
        (MARIAN, {"pt": ">>pt<<", "pt-BR": ">>pt_BR<<", "pt-PT": ">>pt<<", "cs": ">>ces<<"}),
        (MARIAN, {"zh": ">>cmn_Hans<<", "zh-Hant": ">>cmn_Hant<<"}),
    ],
)
def test_a_name_finds_its_language_script_and_region(tokens, expected):
    assert {name: language_token(name, tokens.split()) for name in expected} == expected


def test_a_flag_overrules_the_data_which_overrules_the_models_files(tmp_path):
    tiny_pretrained.write_model("t5", tmp_path, "identity")
    (tmp_path / "spiece.model").rename(tmp_path / "sentencepiece.bpe.model")
    config = {"model_type": "mbart", "tokenizer_class": "MBart50Tokenizer", "vocab_size": 120}
    (tmp_path / "config.json").write_text(json.dumps(config | {"forced_bos_token_id": 68}))

    def chosen(**flags):
        settings = TranslationSettings(model=str(tmp_path), **{"source": "en"} | flags)
        found = with_languages(ModelFiles.find(str(tmp_path)), settings, "").adaptation
        return found.source_language, found.target_language

    assert chosen(target="tgt") == ("en_XX", "cs_CZ")
    assert chosen(target="de") == ("en_XX", "de_DE")
    assert chosen(target="de", source_language="ja", target_language="fr_XX") == ("ja_XX", "fr_XX")
    with pytest.raises(InputError, match=r"no token for the language 'da'.*--target_language"):
        chosen(target="da")
    with pytest.raises(InputError, match=r"'text' does not name. Give --source_language"):
        chosen(source="text", target="de")
