"""T5, BART and GPT-2 for one example, from their papers, in NumPy and on a file's weights."""

import functools
import math

import numpy as np

from tests.tiny_pretrained import HEADS, WIDTH


def attend(queries, keys, values, bias=0.0, causal=False):
    queries, keys, values = (np.stack(np.split(x, HEADS, axis=1)) for x in (queries, keys, values))
    scores = queries @ keys.transpose(0, 2, 1) + bias
    shares = np.exp(scores) * (np.tri(scores.shape[1]) if causal else 1)
    return np.hstack(list(shares / shares.sum(axis=2, keepdims=True) @ values))


def blocks(weights, stem):
    """The names of as many blocks as the file has."""
    numbers = {key.removeprefix(stem).split(".")[1] for key in weights if key.startswith(stem)}
    return [f"{stem}.{n}" for n in range(len(numbers))]


def tanh_gelu(h):
    return h / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h**3)))


def layer_norm(weights, name, x):
    normal = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def bucket(offset, both_ways):
    """Half the buckets are exact distances. The others grow in proportion, up to 128."""
    count, distance = (16, abs(offset)) if both_ways else (32, max(-offset, 0))
    exact = count // 2
    if distance >= exact:
        growth = math.log(distance / exact) / math.log(128 / exact)
        distance = min(exact + int(growth * exact + 1e-9), count - 1)
    return distance + (count if both_ways and offset > 0 else 0)


def t5_logits(weights, source_ids, input_ids):
    def dense(name, x):
        return x @ weights[f"{name}.weight"].T

    def norm(name, x):
        return x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-6) * weights[f"{name}.weight"]

    def attention(name, x, memory, **options):
        heads = dense(f"{name}.q", x), dense(f"{name}.k", memory), dense(f"{name}.v", memory)
        return dense(f"{name}.o", attend(*heads, **options))

    def feed_forward(name, x):
        if f"{name}.wi.weight" in weights:
            return dense(f"{name}.wo", np.maximum(dense(f"{name}.wi", x), 0))
        h = tanh_gelu(dense(f"{name}.wi_0", x))
        return dense(f"{name}.wo", h * dense(f"{name}.wi_1", x))

    def stack(side, ids, memory=None):
        x, places, decodes = weights["shared.weight"][ids], range(len(ids)), memory is not None
        table = weights[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        bias = table[[[bucket(k - q, not decodes) for k in places] for q in places]]
        for name in (f"{block}.layer" for block in blocks(weights, f"{side}.block")):
            h = norm(f"{name}.0.layer_norm", x)
            options = {"bias": bias.transpose(2, 0, 1), "causal": decodes}
            x = x + attention(f"{name}.0.SelfAttention", h, h, **options)
            if decodes:
                h = norm(f"{name}.1.layer_norm", x)
                x = x + attention(f"{name}.1.EncDecAttention", h, memory)
            last = f"{name}.{1 + decodes}"
            x = x + feed_forward(f"{last}.DenseReluDense", norm(f"{last}.layer_norm", x))
        return norm(f"{side}.final_layer_norm", x)

    features = stack("decoder", input_ids, stack("encoder", source_ids))
    if "lm_head.weight" in weights:
        return dense("lm_head", features)
    return dense("shared", features / math.sqrt(WIDTH))


def bart_logits(weights, source_ids, input_ids, embedding_scale=1):
    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    norm = functools.partial(layer_norm, weights)

    def attention(name, x, memory, causal=False):
        queries = dense(f"{name}.q_proj", x) / math.sqrt(WIDTH / HEADS)
        heads = queries, dense(f"{name}.k_proj", memory), dense(f"{name}.v_proj", memory)
        added = dense(f"{name}.out_proj", attend(*heads, causal=causal))
        return norm(f"{name}_layer_norm", x + added)

    def stack(side, ids, memory=None):
        x = (
            weights["shared.weight"][ids] * embedding_scale
            + weights[f"{side}.embed_positions.weight"][2:][: len(ids)]
        )
        x = norm(f"{side}.layernorm_embedding", x)
        for name in blocks(weights, f"{side}.layers"):
            x = attention(f"{name}.self_attn", x, x, causal=memory is not None)
            if memory is not None:
                x = attention(f"{name}.encoder_attn", x, memory)
            h = dense(f"{name}.fc1", x)
            h = h / 2 * (1 + np.vectorize(math.erf)(h / math.sqrt(2)))
            x = norm(f"{name}.final_layer_norm", x + dense(f"{name}.fc2", h))
        return x

    return stack("decoder", input_ids, stack("encoder", source_ids)) @ weights["shared.weight"].T


def gpt2_logits(weights, ids):
    def dense(name, x):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][ids] + weights["wpe.weight"][: len(ids)]
    for name in blocks(weights, "h"):
        fused = dense(f"{name}.attn.c_attn", layer_norm(weights, f"{name}.ln_1", x))
        queries, keys, values = np.split(fused, 3, axis=1)
        contexts = attend(queries / math.sqrt(WIDTH / HEADS), keys, values, causal=True)
        x = x + dense(f"{name}.attn.c_proj", contexts)
        hidden = tanh_gelu(dense(f"{name}.mlp.c_fc", layer_norm(weights, f"{name}.ln_2", x)))
        x = x + dense(f"{name}.mlp.c_proj", hidden)
    return layer_norm(weights, "ln_f", x) @ weights["wte.weight"].T
