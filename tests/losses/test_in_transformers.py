"""The example for Hugging Face's trainer, with a tiny random T5."""

import math
import runpy

import pytest

from tests.commands import ROOT
from tests.losses import oracles
from tests.losses.autodiff import BACKEND

if BACKEND != "torch":
    pytest.skip("needs KERAS_BACKEND=torch", allow_module_level=True)

import tokenizers
import torch
import transformers as hf

PAIRS = {"a b c": "c b a d e", "d e": "e d d b", "b": "a c e b d a"}


def test_the_example_trains_on_the_loss_of_the_unpadded_labels(tmp_path, monkeypatch):
    words = {word: index for index, word in enumerate(["<pad>", "</s>", *"abcde"])}
    pieces = tokenizers.Tokenizer(tokenizers.models.WordLevel(words))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    pieces.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    tokenizer = hf.TokenizersBackend(tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>")
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    model = hf.T5ForConditionalGeneration(
        hf.T5Config(vocab_size=len(words), dropout_rate=0.0, decoder_start_token_id=0, **sizes)
    )
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "t5")
    (tmp_path / "pairs").write_text("".join(f"{s}\t{t}\n" for s, t in PAIRS.items()))
    logged = []
    monkeypatch.setattr(hf.Seq2SeqTrainer, "log", lambda _, logs, *__: logged.append(logs))

    example = runpy.run_path(ROOT / "examples/transformers_t5.py")
    example["main"](*(str(tmp_path / name) for name in ("pairs", "tuned", "t5")))

    batch = tokenizer(
        list(PAIRS), text_target=list(PAIRS.values()), padding=True, return_tensors="pt"
    )
    ids = batch.pop("labels")

    def expected(model):
        outputs = model(**batch, labels=ids.masked_fill(ids == 0, -100))
        logits = outputs.logits.detach().numpy()
        return outputs.loss.item() + oracles.loss(
            "debleu", ids[:, None].numpy(), logits, "corpus", 1
        )

    assert math.isclose(logged[0]["loss"], expected(model), abs_tol=1e-3)
    assert expected(hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "tuned")) < expected(model)
