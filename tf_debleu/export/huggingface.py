"""Writing a model as `save_pretrained` would, for `transformers` and CTranslate2's converter."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tf_debleu.models.hf_weights import DECODER, ENCODER, HEAD, OUTPUT_BIAS, SHARED
from tf_debleu.models.pretrained import PretrainedModel
from tf_debleu.runs import model_files
from tf_debleu.runs.files import replacing, write_json

# The base model's own search, which older configs hold too, and what names someone else's files.
_DROPPED_KEYS = """task_specific_params prefix num_beams length_penalty max_length min_length
    early_stopping no_repeat_ngram_size encoder_no_repeat_ngram_size repetition_penalty do_sample
    forced_bos_token_id force_bos_token_to_be_generated forced_eos_token_id bad_words_ids
    suppress_tokens begin_suppress_tokens auto_map _name_or_path name_or_path tokenizer_file
    special_tokens_map_file transformers_version"""
_LISTS_OF_SPECIAL_TOKENS = ("additional_special_tokens", "extra_special_tokens")


def write_model(model: PretrainedModel, folder: Path, search: dict[str, Any]) -> None:
    """`search` has the keys of a generation_config.json that are not about tokens."""
    files = model.files
    for name, content in files.contents.items():
        if not name.endswith((".json", ".safetensors")):
            _write(folder / name, content)
    documents = _tokenizer_documents(model)
    documents[model_files.CONFIG_FILE] = _config(model)
    documents[model_files.GENERATION_FILE] = _token_settings(model) | search
    for name, document in documents.items():
        write_json(folder / name, document)
    weights = safetensors.numpy.save(_weights(model), metadata={"format": "pt"})
    _write(folder / model_files.WEIGHTS_FILE, weights)


def typed_prefix(model: PretrainedModel) -> str:
    """What must stand before each source. Marian's tokenizer does not add its language token."""
    is_typed = model.files.config["model_type"] == "marian"
    language = model.files.adaptation.target_language if is_typed else None
    return "".join(f"{part} " for part in (language, model.prefix) if part)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _weights(model: PretrainedModel) -> dict[str, np.ndarray]:
    unused = model.files.contents.get(model_files.UNUSED_WEIGHTS_FILE)
    arrays = model.hugging_face.arrays(safetensors.numpy.load(unused) if unused else {})
    table = arrays[SHARED] = arrays[SHARED if model.spec.shared_embeddings else ENCODER]
    if not (prefix := model.NAMES.optional_prefix):
        return arrays
    if not model.spec.tied_output:  # BART's kin then tie none of their tables.
        arrays = {ENCODER: table, DECODER: table} | arrays
    if model.files.config["model_type"] != "m2m_100":
        arrays.setdefault(OUTPUT_BIAS, np.zeros((1, len(table)), np.float32))
    return {n if n in (HEAD, OUTPUT_BIAS) else prefix + n: array for n, array in arrays.items()}


def _config(model: PretrainedModel) -> dict[str, Any]:
    config = _cleaned(model.files.config) | dict(model.EXPORTED_CONFIG)
    has_languages = model.files.adaptation.source_language  # CTranslate2 then needs the class.
    config |= dict.fromkeys(("dtype", "torch_dtype"), "float32")
    config |= {"tokenizer_class": model.files.tokenizer_class} if has_languages else {}
    config["decoder_start_token_id"] = model.frame.before_target[0]
    # T5 reads this key as whether to scale the decoder's outputs.
    config["tie_word_embeddings"] = model.spec.tied_output or model.spec.output_scale != 1
    return config | ({"prefix": prefix} if (prefix := typed_prefix(model)) else {})


def _token_settings(model: PretrainedModel) -> dict[str, Any]:
    """They make `generate` start, end and ban as our search does."""
    special, (start, *forced) = model.target.special, model.frame.before_target
    banned = [*(model.target.banned or ())]
    banned += [] if model.target.copies_unknowns else [(special.unknown,)]
    settings = {
        "decoder_start_token_id": start,
        "forced_bos_token_id": forced[0] if forced else None,
        "pad_token_id": special.pad,
        "eos_token_id": special.end,
        "forced_eos_token_id": special.end,
        # The runs that begin with the start token are those of `begin_suppress_tokens`.
        "bad_words_ids": [run for run in banned if run[0] != special.start or len(run) == 1],
        "begin_suppress_tokens": model.files.generation.get("begin_suppress_tokens"),
    }
    return {key: value for key, value in settings.items() if value is not None}


def _tokenizer_documents(model: PretrainedModel) -> dict[str, Any]:
    files, adaptation = model.files, model.files.adaptation
    names = {name for name in files.contents if name.endswith(".json")}
    documents = {name: files.json(name) for name in names - {model_files.ADAPTATION_FILE}}
    settings = _cleaned(documents.get(model_files.TOKENIZER_CONFIG_FILE, {}))
    # The clean-up would take out the space before a "?", which French has.
    settings["clean_up_tokenization_spaces"] = False
    if adaptation.source_language:
        settings["tokenizer_class"] = files.tokenizer_class
        settings["bos_token"] = "<s>"  # CTranslate2 needs one, and mBART-50's class has none.
        settings["src_lang"] = adaptation.source_language.strip("_")
        settings["tgt_lang"] = str(adaptation.target_language).strip("_")
    if files.tokenizer_class == "M2M100Tokenizer":
        # Unless they are listed, `transformers` decodes them as text and CTranslate2 lacks them.
        tokens = model.tokenizer_files
        listed = {str(tokens.ids[x]): {"content": x, "special": True} for x in tokens.languages}
        settings["added_tokens_decoder"] = settings.get("added_tokens_decoder", {}) | listed
        settings.pop("extra_special_tokens", None)
        settings["additional_special_tokens"] = tokens.languages
    documents[model_files.TOKENIZER_CONFIG_FILE] = settings

    # We write a user's added tokens, and `skip_special_tokens` would drop the special ones.
    text = model.target.added_tokens
    entries = [*(documents.get(model_files.TOKENIZER_FILE, {}).get("added_tokens") or [])]
    for entry in (*entries, *settings.get("added_tokens_decoder", {}).values()):
        entry["special"] = entry.get("special", False) and entry["content"] not in text
    for document in (settings, documents.get(model_files.SPECIAL_TOKENS_FILE, {})):
        for key in _LISTS_OF_SPECIAL_TOKENS:
            if isinstance(document.get(key), list):
                document[key] = [x for x in document[key] if _content(x) not in text]
    return documents


def _content(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else token["content"]


def _cleaned(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key not in _DROPPED_KEYS.split()}
