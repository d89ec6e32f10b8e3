"""`DEBLEUTrainer` and the reward, on tiny random models."""

import runpy

import datasets
import peft
import pytest
import sacrebleu
import torch
import transformers as hf
import trl

from tests.commands import ROOT, blocks, python
from tests.hf import tiny, two_processes
from tf_debleu import InputError
from tf_debleu.hf import bleu_reward


def with_lora(model, modules=("q_proj", "v_proj")):
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=2, target_modules=list(modules), init_lora_weights=False
    )
    return peft.get_peft_model(model, config)


def with_unknown_logits(model):
    def cube(module, inputs, outputs):
        outputs.logits = outputs.logits**3

    model.register_forward_hook(cube)
    return model


def with_bias(model):
    model.final_logits_bias.normal_()
    return model


MODELS = {kind: lambda kind=kind: tiny.model(kind) for kind in tiny.CONFIGS} | {
    "bart": lambda: with_bias(tiny.model("bart")),
    "lora": lambda: with_lora(tiny.model()),
    "adapted head": lambda: with_lora(tiny.model(), ["lm_head"]),
    "unknown logits": lambda: with_unknown_logits(tiny.model()),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_trains_on_the_recipe_of_the_models_own_logits(tmp_path, name):
    model = MODELS[name]()
    rows = tiny.rows(causal=not model.config.is_encoder_decoder)
    rows[1]["references"] = [tiny.ids("a b a c </s>")]
    before, steps = tiny.loss_of_rows(model, rows), []
    with model.get_output_embeddings().register_forward_hook(
        lambda layer, _, logits: steps.append(logits.shape[1]) if layer.training else None
    ):
        result = tiny.trainer(tmp_path, model, rows, learning_rate=0.003).train()

    assert result.training_loss == pytest.approx(before, abs=1e-4)
    assert tiny.loss_of_rows(model, rows) < before
    assert (steps == [1]) == (name not in ("adapted head", "unknown logits"))
    assert {"bleu", "length_ratio"} <= result.metrics.keys()


@pytest.mark.parametrize(
    "changes",
    [
        {"per_device_train_batch_size": 3, "gradient_accumulation_steps": 3},
        {"gradient_checkpointing": True},
        {"torch_compile_backend": "eager"},
        {"ours": {"data_collator": hf.DataCollatorWithFlattening()}},
    ],
    ids=["accumulation", "checkpointing", "compiled", "packed"],
)
def test_the_update_does_not_depend_on_how_it_is_computed(tmp_path, changes):
    results = []
    for settings in ({}, changes):
        model = with_lora(tiny.model())
        loss = tiny.trainer(tmp_path, model, tiny.rows(), max_steps=2, **settings).train()[1]
        results.append((torch.tensor(loss), tiny.weights(model)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


def test_both_passes_over_accumulated_batches_drop_the_same_units(tmp_path):
    model, seen = tiny.model(attention_dropout=0.5), []
    model.model.norm.register_forward_hook(lambda x, _, y: seen.append(y) if x.training else None)
    changes = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2}
    tiny.trainer(tmp_path, model, tiny.rows(), **changes).train()
    torch.testing.assert_close(seen[:2], seen[2:])


def test_two_processes_make_the_update_of_one(tmp_path):
    run = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    python(*run, "--nproc-per-node=2", "-m", "tests.hf.two_processes", tmp_path)
    for result in torch.load(tmp_path / "results.pt"):
        torch.testing.assert_close(result, two_processes.trained(tmp_path), atol=1e-5, rtol=1e-5)


def test_the_model_ends_with_the_mean_of_its_steps_and_is_scored_with_it(tmp_path):
    steps = []

    class Record(hf.TrainerCallback):
        def on_step_end(self, *_, model, **__):
            steps.append(tiny.weights(model))

    plain = {"average_weights": False, "callbacks": [Record()]}
    tiny.trainer(tmp_path, tiny.model(), tiny.rows(), plain, max_steps=3).train()
    ours, changes = {"eval_dataset": tiny.rows()}, {"eval_strategy": "steps", "max_steps": 3}
    trainer = tiny.trainer(tmp_path, tiny.model(), tiny.rows(), ours, **changes)
    trainer.train()

    mean = (steps[0] + 2 * steps[1] + 3 * steps[2]) / 6
    torch.testing.assert_close(tiny.weights(trainer.model), mean)
    last = [log["eval_loss"] for log in trainer.state.log_history if "eval_loss" in log][-1]
    assert last == pytest.approx(tiny.loss_of_rows(trainer.model, tiny.rows()), abs=1e-4)


@pytest.mark.parametrize("kind", ["lora", "bfloat16", "renamed weights"])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, kind):
    def train(checkpoint=None):
        if kind == "renamed weights":  # Its file has other names than its modules do.
            model = tiny.model("gpt_neox")
        else:
            model = tiny.model(attention_dropout=0.2)
            model = with_lora(model) if kind == "lora" else model.bfloat16()
        changes = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
        changes |= {"save_strategy": "steps", "save_steps": 3, "optim": "adamw_torch"}
        changes |= {"bf16": True, "use_cpu": not torch.cuda.is_available()}
        tiny.trainer(tmp_path, model, tiny.rows(), max_steps=5, **changes).train(checkpoint)
        return tiny.weights(model)

    whole = train()
    torch.testing.assert_close(train(str(tmp_path / "checkpoint-3")), whole)


def test_a_run_does_not_resume_from_the_weights_of_an_earlier_one_in_its_folder(tmp_path):
    def train(ours, checkpoint=None, **changes):
        changes |= {"save_strategy": "steps", "save_steps": 2, "max_steps": 3}
        trainer = tiny.trainer(tmp_path, tiny.model(), tiny.rows(), ours, **changes)
        trainer.train(checkpoint)
        return tiny.weights(trainer.model)

    train({"decode_rows": 0}, learning_rate=1.0)
    plain = {"decode_rows": 0, "average_weights": False}
    whole = train(plain)
    torch.testing.assert_close(train(plain, str(tmp_path / "checkpoint-2")), whole)


def test_with_no_weight_on_ngrams_it_makes_the_update_of_plain_training(tmp_path):
    control = {"weights": [0], "cross_entropy_weight": 1, "decode_rows": 0}
    ours = tiny.trainer(tmp_path, tiny.model(), tiny.rows(), control)
    plain = hf.Trainer(
        tiny.model(), ours.args, hf.DataCollatorForSeq2Seq(tiny.tokenizer()), tiny.rows()
    )
    assert ours.train().training_loss == pytest.approx(plain.train().training_loss, abs=1e-5)
    torch.testing.assert_close(tiny.weights(ours.model), tiny.weights(plain.model))


def test_the_best_checkpoint_is_the_model_that_was_scored(tmp_path):
    changes = {"eval_strategy": "steps", "save_strategy": "steps", "save_steps": 1, "max_steps": 3}
    changes |= {"load_best_model_at_end": True, "greater_is_better": True, "eval_steps": 1}
    ours = {"eval_dataset": tiny.rows(), "compute_metrics": lambda x: {"rows": len(x.predictions)}}
    trainer = tiny.trainer(
        tmp_path, tiny.model(), tiny.rows(), ours, learning_rate=0.003, **changes
    )
    trainer.train()
    scores = trainer.evaluate()
    assert trainer.state.best_global_step < 3 and scores["eval_rows"] == 8
    assert scores["eval_loss"] == pytest.approx(trainer.state.best_metric)


@pytest.mark.parametrize("kind", ["llama", "bart"])
def test_the_logged_bleu_is_that_of_greedy_decodes_against_all_references(tmp_path, kind):
    answers = {"a": [" b c d e a", " b c d a"], "c e d": [" e d c b"], "b b": [" a a c d e b"]}
    rows = [{"prompt": p, "completion": c} for p, texts in answers.items() for c in texts]
    model, tokenizer = tiny.model(kind), tiny.tokenizer()
    changes = {"max_steps": 16, "optim": "adamw_torch", "learning_rate": 0.02}
    ours = {"processing_class": tokenizer, "cross_entropy_weight": 3}  # It starts from nothing.
    trainer = tiny.trainer(tmp_path, model, rows, ours, max_grad_norm=1, **changes)
    logged = trainer.train().metrics

    outputs = []
    for prompt in answers:
        ids = torch.tensor([tiny.ids(prompt)], device=model.device)
        decoded = model.eval().generate(ids, max_new_tokens=22)[0]
        start = 1 if kind == "bart" else ids.shape[1]
        outputs.append(tokenizer.decode(decoded[start:], skip_special_tokens=True))
    streams = [[texts[i] for texts in answers.values()] for i in (0, -1)]
    bleu = sacrebleu.corpus_bleu(outputs, streams)
    model.generation_config.update(no_repeat_ngram_size=1, repetition_penalty=9.0)
    scores = trainer.evaluate(rows)
    assert bleu.score > 10
    for name, expected in {"bleu": bleu.score, "length_ratio": bleu.ratio}.items():
        assert [logged[name], scores[f"eval_{name}"]] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("name", ["max_references", "decode_rows", "compute_loss_func"])
def test_bad_settings(tmp_path, name):
    with pytest.raises(InputError, match=name):
        tiny.trainer(tmp_path, tiny.model(), tiny.rows(), {name: -1})


def test_the_example_trains(tmp_path):
    for part in (tiny.tokenizer(), tiny.model("t5")):
        part.save_pretrained(tmp_path / "t5")
    (tmp_path / "pairs").write_text("a b c\tc b a d e\nd e\te d d b\n")
    example = runpy.run_path(ROOT / "examples/transformers_t5.py")
    example["main"](*(str(tmp_path / name) for name in ("pairs", "tuned", "t5")))

    rows = [{"input_ids": tiny.ids("a b c"), "labels": tiny.ids("c b a d e </s>")}]
    tuned = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "tuned")
    assert tiny.loss_of_rows(tuned, rows) < tiny.loss_of_rows(tiny.model("t5"), rows)


def test_the_reward_is_sentence_bleu_for_text_and_for_chats():
    output, references = "The cat sat on a mat.", ["The cat sat on the mat.", "A cat sat."]
    expected = sacrebleu.sentence_bleu(output, references).score / 100
    completions = [output, [{"role": "assistant", "content": output}], "Yes.", "", output]
    given = [references, references, "Yes.", "Yes.", None]
    assert bleu_reward(completions, given) == pytest.approx([expected, expected, 1, 0, None])
    with pytest.raises(InputError, match="column called references"):
        bleu_reward(completions, answer=given)


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b c"}]
    prompts = datasets.Dataset.from_list([{"prompt": "a b", "references": ["c d e", "a"]}] * 4)
    quick = {"max_steps": 1, "bf16": False, "max_completion_length": 4, "logging_steps": 1}
    config = trl.GRPOConfig
    monkeypatch.setattr(trl, "GRPOConfig", lambda *a, **k: config(*a, **k | quick))
    names = {"model": tiny.model(), "tokenizer": tiny.tokenizer(), "prompts": prompts}
    names |= {"rows": [{"messages": messages}]}
    names |= dict.fromkeys(["input_ids", "labels"], torch.tensor([tiny.ids("a b c </s>")]))

    training, grpo, own_loop = blocks(ROOT / "docs/transformers.md", "python")
    for block in (own_loop, training, grpo):
        exec(block, names)

    assert 0 < names["trainer"].state.log_history[0]["rewards/bleu_reward/mean"] < 1
