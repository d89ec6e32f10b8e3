"""Tiny random models, a tokenizer, rows, and the recipe as plain loops."""

import numpy as np
import tokenizers
import torch
import transformers as hf

from tests.losses import oracles
from tf_debleu.hf import DEBLEUTrainer

X, EOS = -100, 1
WORDS = ["<pad>", "</s>", "user", "assistant", "system", "line", *"abcde"]
ORDER_WEIGHTS = (0.1, 0.3, 0.3, 0.3)
# Like ChatML's, it puts a token after each turn's end token.
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {{ m.content }} </s> line {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)
_IDS = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": EOS, "bos_token_id": None}
_CAUSAL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
_CAUSAL |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.3}
_BART = {"d_model": 16, "dropout": 0.0, "decoder_start_token_id": EOS, "init_std": 0.3}
for _side in ("encoder", "decoder"):
    _BART |= {f"{_side}_layers": 1, f"{_side}_attention_heads": 2, f"{_side}_ffn_dim": 16}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
CONFIGS = {
    "llama": _CAUSAL,
    "gemma2": _CAUSAL | {"final_logit_softcapping": 2.0},
    "gpt_neox": _CAUSAL,
    "granite": _CAUSAL | {"logits_scaling": 3.0},
    "t5": _T5 | {"decoder_start_token_id": 0},
    "bart": _BART | {"forced_eos_token_id": None},
    "m2m_100": _BART | {"attention_dropout": 0.0, "encoder_layerdrop": 0, "decoder_layerdrop": 0},
}


def model(kind="llama", **changes):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, **_IDS | CONFIGS[kind] | changes)
    auto = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    return auto.from_config(config)


def tokenizer(template=TEMPLATE):
    pieces = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return hf.TokenizersBackend(
        tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>", chat_template=template
    )


def ids(text):
    return [X if word == "_" else WORDS.index(word) for word in text.split()]


def rows(count=8, causal=True):
    """Tokenised rows of several lengths, each with a prompt of its own."""
    rng, made = np.random.default_rng(0), []
    for row in range(count):
        prompt = [6 + row % 5, 6 + row // 5, *rng.integers(6, 11, row % 3).tolist()]
        answer = [*rng.integers(6, 9, 3 + row % 4).tolist(), EOS]
        if causal:
            prompt, answer = prompt + answer, [X] * len(prompt) + answer
        made.append({"input_ids": prompt, "labels": answer})
    return made


def trainer(folder, network, dataset, ours=None, **changes):
    """One step of plain gradient descent on eight rows, unless `changes` say otherwise."""
    settings = {"max_steps": 1, "per_device_train_batch_size": 8, "logging_steps": 1}
    settings |= {"optim": "sgd", "learning_rate": 0.1, "lr_scheduler_type": "constant"}
    settings |= {"max_grad_norm": 0, "save_strategy": "no", "disable_tqdm": True}
    settings |= {
        "dataloader_pin_memory": False,
        "tf32": False if torch.cuda.is_available() else None,
    }
    arguments = hf.TrainingArguments(str(folder), **settings | changes)
    return DEBLEUTrainer(network, arguments, train_dataset=dataset, **ours or {})


def weights(network):
    return torch.cat([w.detach().cpu().flatten() for w in network.parameters()]).float()


def by_loops(answers, smoothing=0.0):
    """The recipe's loss. An answer is its steps' logits and its references, the labels first."""
    sentences = [(oracles.softmax(logits / 0.5), references) for logits, references in answers]
    bleu = oracles.log_bleu(sentences, None, False, oracles.expected_matches, ORDER_WEIGHTS)
    costs = [
        -(1 - smoothing) * step[label] - smoothing * step.mean()
        for logits, references in answers
        for step, label in zip(np.log(oracles.softmax(logits)), references[0], strict=True)
    ]
    return 0.3 * np.mean(costs) - bleu


@torch.no_grad()
def loss_of_rows(network, dataset):
    """`by_loops` on the model's own logits, with each row run by itself."""
    answers, device = [], network.device
    for row in dataset:
        inputs, labels = (torch.tensor([row[x]], device=device) for x in ("input_ids", "labels"))
        answer = labels[labels != X].tolist()
        logits = network(input_ids=inputs, labels=labels).logits[0].cpu().double().numpy()
        if not network.config.is_encoder_decoder:
            logits = logits[-len(answer) - 1 : -1]
        answers.append((logits, [answer, *row.get("references", [])]))
    return by_loops(answers)
