"""The side of `test_against_transformers.py` that runs where PyTorch is, and TensorFlow is not.

python in_transformers.py make FOLDER    saves a tiny random model of each kind, and its answers
python in_transformers.py read FOLDER    writes the answers of our exports of those models
"""

import json
import sys
from pathlib import Path

import ctranslate2
import numpy as np
import sentencepiece
import tokenizers
import torch
import transformers

LANGUAGES = {
    "m2m100": ("en", "de"),
    "nllb": ("eng_Latn", "deu_Latn"),
    "mbart": ("en_XX", "de_DE"),
    "mbart50": ("en_XX", "de_DE"),
}
T5_SIZES = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
SIZES = {"d_model": 16, "max_position_embeddings": 128} | {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}


def learn_pieces(path, text, size=70, **options):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=file,
            vocab_size=size,
            character_coverage=1.0,
            hard_vocab_limit=False,
            minloglevel=3,
            **options,
        )
    model = sentencepiece.SentencePieceProcessor(str(path))
    return [model.id_to_piece(i) for i in range(len(model))]


def write_vocabulary(folder, tokens):
    ids = {token: i for i, token in enumerate(dict.fromkeys(tokens))}
    (folder / "vocab.json").write_text(json.dumps(ids))
    return str(folder / "vocab.json")


def make_tokenizer(kind, folder, text):
    if kind in ("t5", "mt5"):
        options = {"byte_fallback": True, "size": 330} if kind == "mt5" else {}
        ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
        learn_pieces(folder / "spiece.model", text, **ids, **options)
        return transformers.T5Tokenizer.from_pretrained(folder, extra_ids=4 * (kind == "t5"))
    if kind == "bart":
        learner, specials = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
        learner.train_from_iterator(text, 300, special_tokens=specials, show_progress=False)
        learner.save_model(str(folder))
        return transformers.BartTokenizer.from_pretrained(folder, add_prefix_space=True)
    if kind == "marian":
        paths = [folder / "source.spm", folder / "target.spm"]
        pieces = learn_pieces(paths[0], text, 60)[3:] + learn_pieces(paths[1], text)[3:]
        # As in OPUS-MT's own, some pieces have no id.
        kept = [piece for piece in sorted(pieces) if piece not in ("▁the", "z")]
        vocabulary = write_vocabulary(
            folder, ["</s>", "<unk>", *kept, ">>fra<<", ">>deu<<", "<pad>"]
        )
        return transformers.MarianTokenizer(*map(str, paths), vocabulary)
    path = folder / "sentencepiece.bpe.model"
    pieces = learn_pieces(path, text, model_type="unigram" if "mbart" in kind else "bpe")
    if kind == "m2m100":
        vocabulary = write_vocabulary(folder, ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
        return transformers.M2M100Tokenizer(vocabulary, str(path))
    name = {"nllb": "NllbTokenizer", "mbart": "MBartTokenizer", "mbart50": "MBart50Tokenizer"}[kind]
    options = (
        {"extra_special_tokens": ["deu_Latn", "eng_Latn", "fra_Latn"]} if kind == "nllb" else {}
    )
    options |= {"legacy_behaviour": True} if "legacy" in folder.name else {}
    return getattr(transformers, name).from_pretrained(folder, **options)


def make_config(kind, name, tokenizer):
    size = len(tokenizer)
    if kind in ("t5", "mt5"):
        config = transformers.T5Config if kind == "t5" else transformers.MT5Config
        return config(vocab_size=size + 3, decoder_start_token_id=0, **T5_SIZES)
    if kind == "bart":
        # Like bart-large-cnn, the plain one has no embedding for its last token, <mask>.
        size -= name == "bart"
        return transformers.BartConfig(
            vocab_size=size, tie_word_embeddings="untied" not in name, **SIZES
        )
    if kind == "marian":
        ids = {"pad_token_id": size - 1, "decoder_start_token_id": size - 1}
        options = {"activation_function": "swish", "scale_embedding": True}
        return transformers.MarianConfig(vocab_size=size, **ids, **options, **SIZES)
    if kind == "m2m100":
        return transformers.M2M100Config(vocab_size=tokenizer.vocab_size + 108, **SIZES)
    if kind == "nllb":
        return transformers.M2M100Config(vocab_size=size + 2, **SIZES)
    start = {"decoder_start_token_id": 2} if kind == "mbart50" else {}
    return transformers.MBartConfig(vocab_size=size, scale_embedding=True, **start, **SIZES)


def make(name, folder, job):
    """A name is a kind of model, and then what is odd about its folder."""
    kind = name.split("_")[0]
    folder.mkdir()
    tokenizer = make_tokenizer(kind, folder, job["text"])
    if "added" in name:
        tokenizer.add_special_tokens({"extra_special_tokens": ["<hl>"]}, False)
        tokenizer.add_tokens(["covid"])
    model = transformers.AutoModelForSeq2SeqLM.from_config(make_config(kind, name, tokenizer))
    if "head" in name:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for key, weight in model.state_dict().items():
        if "norm" in key:
            weight += 0.1 * torch.randn_like(weight)
        elif "positions" not in key or kind != "marian":
            # Larger than the embeddings, or a tied model would only repeat the token that it read.
            weight.normal_(0, 0.2 if weight.shape[0] == model.config.vocab_size else 0.4)
    if kind == "marian":
        model.model.shared.weight[-1] = 0
    if "banning" in name:
        first = answers(model.eval(), tokenizer, job, [0, 2])["output_ids"]
        settings = model.generation_config
        settings.begin_suppress_tokens, settings.suppress_tokens = [first[0][0]], [first[1][3]]
        settings.bad_words_ids = [first[2][1:3], first[3][2:5]]
    if "forcing" in name:
        model.generation_config.forced_bos_token_id = tokenizer.convert_tokens_to_ids("s")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if "older" in name:  # Folders from before tokenizer.json.
        (folder / "tokenizer.json").unlink()
        if added := {
            x: tokenizer.convert_tokens_to_ids(x) for x in ("<hl>", "covid") if x in tokenizer.vocab
        }:
            (folder / "added_tokens.json").write_text(json.dumps(added))

    source, target = LANGUAGES.get(kind, (None, None))
    languages = {"src_lang": source, "tgt_lang": target} if source else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **languages)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    if target or kind == "bart":
        labels = tokenizer(text_target="").input_ids
        first = next(i for i in labels if i != tokenizer.eos_token_id)
        key = "decoder_start_token_id" if kind == "mbart" else "forced_bos_token_id"
        setattr(model.generation_config, key, first)
    never = [tokenizer.pad_token_id, tokenizer.unk_token_id, *[0] * (kind == "bart")]
    never += range(model.config.vocab_size - 8, model.config.vocab_size) if kind == "m2m100" else []
    found = answers(model, tokenizer, job, never, ">>deu<< " * (kind == "marian"))
    # We write <hl>, though it is special. A new M2M100 tokenizer does not call its languages so.
    if ("added" in name and "older" not in name) or kind == "m2m100":
        skipped = {i for i, x in tokenizer.added_tokens_decoder.items() if x.special}
        skipped -= {tokenizer.convert_tokens_to_ids("<hl>")}
        skipped |= getattr(tokenizer, "id_to_lang_token", {}).keys()
        kept = [[i for i in row if i not in skipped] for row in found["output_ids"]]
        found["outputs"] = [tokenizer.decode(row) for row in kept]
    return found


def answers(model, tokenizer, job, never=(), prefix=""):
    """The ids of each pair, the greedy output for its source, and the logits of that output."""
    sources, settings = (
        [prefix + job["prefix"] + x for x in job["sources"]],
        model.generation_config,
    )
    batch = tokenizer(sources, padding=True, return_tensors="pt")
    lead = 1 + (settings.forced_bos_token_id is not None)
    written = model.generate(
        **batch,
        num_beams=1,
        max_length=lead + job["length"],
        forced_eos_token_id=tokenizer.eos_token_id,
        bad_words_ids=[*(settings.bad_words_ids or []), *([i] for i in never)],
    )
    logits = model(**batch, decoder_input_ids=written[:, :-1]).logits[:, lead - 1 :]
    return {
        "source_ids": tokenizer(sources).input_ids,
        "target_ids": tokenizer(text_target=job["sources"], add_special_tokens=False).input_ids,
        "output_ids": written[:, lead:].tolist(),
        "outputs": tokenizer.batch_decode(written, skip_special_tokens=True),
        "logits": np.round(logits[:4].double().numpy(), 7).tolist(),
    }


def read(name, folder, job):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model, loading = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(loading.values()), loading
    found = answers(model, tokenizer, job | {"prefix": getattr(model.config, "prefix", "")})

    converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(f"{folder}_ct2")
    settings, tokens = model.generation_config, tokenizer.convert_ids_to_tokens
    lead = settings.decoder_start_token_id if name == "mbart" else settings.forced_bos_token_id
    scored = ctranslate2.Translator(converted, intra_threads=1).score_batch(
        [tokens(found["source_ids"][0])],
        [tokens([lead] * (lead is not None) + found["output_ids"][0][:1])],
    )
    return found | {"ctranslate2": scored[0].log_probs[-2]}


def main(action, path):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    job = json.loads(Path(path, "job.json").read_text())
    for name in job["names"]:
        torch.manual_seed(0)
        found = {"make": make, "read": read}[action](name, Path(path, name), job)
        Path(path, f"{name}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
