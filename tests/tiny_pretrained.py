"""Tiny random models, in folders like those that `transformers` saves."""

import io
import json

import numpy as np
import sentencepiece
import tokenizers
from safetensors.numpy import save_file

WIDTH, HEADS, INNER, LAYERS, POSITIONS = 16, 2, 24, 2, 64
NAMES = ("t5", "flan", "bart")
TEXT = [
    "Say it: the soup was cold, and the bread wasn't warm.",
    "Die Suppe war kalt, und das Brot war nicht warm.",
    "Anna's 2 dogs run by the river; Bo's cat sleeps 10 hours!",
    "the quick brown fox jumps over the lazy dog 3456789",
] * 5


def write_model(name, folder, normalization="nmt_nfkc", layers=LAYERS):
    """Returns the weights, by their names in the file."""
    folder.mkdir(parents=True, exist_ok=True)
    if name == "bart":
        config, shapes = _bart(folder, layers)
    elif name == "marian":
        config, shapes = _marian(folder, layers, normalization)
    elif name == "gpt2":
        config, shapes = _gpt2(layers)
    else:
        config, shapes = _t5(folder, layers, name == "flan", normalization)
    rng = np.random.default_rng(0)
    weights = {}
    for key, shape in shapes.items():
        is_gain = ("norm" in key or "ln_" in key) and key.endswith("weight")
        spread = 0.1 if len(shape) == 1 else WIDTH**-0.5
        is_t5_table = key == "shared.weight" and name not in ("bart", "marian")
        weights[key] = rng.normal(is_gain, 1.0 if is_t5_table else spread, shape).astype("float32")
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights, folder / "model.safetensors")
    return weights


def _learn_pieces(path, normalization):
    proto, ids = io.BytesIO(), {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT),
        model_writer=proto,
        vocab_size=66,
        character_coverage=1.0,
        normalization_rule_name=normalization,
        minloglevel=3,
        **ids,
    )
    path.write_bytes(proto.getvalue())


def _t5(folder, depth, gated, normalization):
    _learn_pieces(folder / "spiece.model", normalization)
    size, head_width = 84, 6  # Like T5, it has spare ids; like Flan-T5's, its heads are narrow.
    config = {
        "model_type": "t5",
        "vocab_size": size,
        "d_model": WIDTH,
        "d_kv": head_width,
        "d_ff": INNER,
        "num_heads": HEADS,
        "num_layers": depth,
        "feed_forward_proj": "gated-gelu" if gated else "relu",
        "tie_word_embeddings": not gated,
    }
    shapes = {"shared.weight": (size, WIDTH)} | ({"lm_head.weight": (size, WIDTH)} if gated else {})
    for side, kinds in {"encoder": ["Self"], "decoder": ["Self", "EncDec"]}.items():
        shapes[f"{side}.final_layer_norm.weight"] = (WIDTH,)
        shapes[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"] = (32, HEADS)
        for block in (f"{side}.block.{n}.layer" for n in range(depth)):
            shapes |= {f"{block}.{n}.layer_norm.weight": (WIDTH,) for n in range(len(kinds) + 1)}
            for place, kind in enumerate(kinds):
                name = f"{block}.{place}.{kind}Attention"
                shapes |= {f"{name}.{role}.weight": (HEADS * head_width, WIDTH) for role in "qkv"}
                shapes[f"{name}.o.weight"] = (WIDTH, HEADS * head_width)
            name = f"{block}.{len(kinds)}.DenseReluDense"
            roles = ["wi_0", "wi_1"] if gated else ["wi"]
            shapes |= {f"{name}.{role}.weight": (INNER, WIDTH) for role in roles}
            shapes[f"{name}.wo.weight"] = (WIDTH, INNER)
    return config, shapes


def _bart(folder, depth):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator(TEXT, 330, special_tokens=specials, show_progress=False)
    tokenizer.save_model(str(folder))
    return _like_bart(tokenizer.get_vocab_size(), depth)


def _marian(folder, depth, normalization):
    for name in ("source.spm", "target.spm"):
        _learn_pieces(folder / name, normalization)
    pieces = sentencepiece.SentencePieceProcessor(str(folder / name)).id_to_piece([*range(1, 66)])
    ids = {token: i for i, token in enumerate([*pieces, "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(ids))
    config, shapes = _like_bart(len(ids), depth)
    config |= {"model_type": "marian", "activation_function": "swish", "scale_embedding": True}
    config |= dict.fromkeys(["pad_token_id", "decoder_start_token_id"], ids["<pad>"])
    shapes = {k: s for k, s in shapes.items() if "positions" not in k and "embedding" not in k}
    return config, shapes | {"final_logits_bias": (1, len(ids))}


def _like_bart(size, depth):
    config = {
        "model_type": "bart",
        "vocab_size": size,
        "d_model": WIDTH,
        "max_position_embeddings": POSITIONS,
    }
    shapes = {"shared.weight": (size, WIDTH)}
    for side, kinds in {"encoder": ["self"], "decoder": ["self", "encoder"]}.items():
        sizes = {"layers": depth, "attention_heads": HEADS, "ffn_dim": INNER}
        config |= {f"{side}_{key}": value for key, value in sizes.items()}
        shapes[f"{side}.embed_positions.weight"] = (POSITIONS + 2, WIDTH)
        layers = {f"{side}.layernorm_embedding": (WIDTH,)}
        for block in (f"{side}.layers.{n}" for n in range(depth)):
            layers |= {f"{block}.fc1": (INNER, WIDTH), f"{block}.fc2": (WIDTH, INNER)}
            layers[f"{block}.final_layer_norm"] = (WIDTH,)
            for name in (f"{block}.{kind}_attn" for kind in kinds):
                layers[f"{name}_layer_norm"] = (WIDTH,)
                layers |= {f"{name}.{role}_proj": (WIDTH, WIDTH) for role in ("q", "k", "v", "out")}
        for name, shape in layers.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return config, shapes


def _gpt2(depth):
    """It has no tokenizer, since no trainer takes it."""
    size = 30
    config = {"model_type": "gpt2", "vocab_size": size, "n_positions": POSITIONS}
    config |= {"n_embd": WIDTH, "n_head": HEADS, "n_layer": depth, "n_inner": None}
    block = {
        "ln_1": (WIDTH,),
        "attn.c_attn": (WIDTH, 3 * WIDTH),
        "attn.c_proj": (WIDTH, WIDTH),
        "ln_2": (WIDTH,),
        "mlp.c_fc": (WIDTH, 4 * WIDTH),
        "mlp.c_proj": (4 * WIDTH, WIDTH),
    }
    layers = {f"h.{n}.{name}": shape for n in range(depth) for name, shape in block.items()}
    shapes = {"wte.weight": (size, WIDTH), "wpe.weight": (POSITIONS, WIDTH)}
    for name, shape in (layers | {"ln_f": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return config, shapes
