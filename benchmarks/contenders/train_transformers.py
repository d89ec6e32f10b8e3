"""`transformers`' `Seq2SeqTrainer`, on tf-debleu's batches or on shuffled ones of its own."""

import json

import torch
import transformers
from turns import Turns, length_limit

_USUAL_BATCH = 16


class Given(torch.utils.data.IterableDataset):
    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    def __iter__(self):
        for sides in self._turns.batches():
            sources, targets = map(torch.tensor, sides)
            labels = targets.masked_fill(targets == 0, -100)
            yield {"input_ids": sources, "attention_mask": sources != 0, "labels": labels}


def main(turns: Turns) -> None:
    settings, name = turns.settings, turns.settings["model"].removeprefix("hf://")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    model.shared.requires_grad_(settings["freeze"] == "none")

    def prefixed(lines: list[str]) -> list[str]:
        return [f"{settings['prefix']} {line}" for line in lines]

    def translate(lines: list[str], beam: int) -> list[str]:
        batch = tokenizer(prefixed(lines), padding=True, return_tensors="pt")
        limit = length_limit(tokenizer(lines, add_special_tokens=False).input_ids)
        ids = model.eval().generate(**batch, num_beams=beam, max_new_tokens=limit)
        return tokenizer.batch_decode(ids, True, clean_up_tokenization_spaces=False)

    class TakingTurns(transformers.TrainerCallback):
        def on_train_begin(self, *_, **__) -> None:
            turns.begin_training()
            turns.wait(translate)

        def on_step_end(self, arguments, state, control, **_) -> None:
            if state.global_step % settings["pretrain_eval_every"] == 0:
                turns.wait(translate)

    if turns.job["own_batches"]:
        sources, targets = json.loads((turns.folder / "pairs.json").read_text())
        columns = tokenizer(prefixed(sources), text_target=targets)
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        size, collate = _USUAL_BATCH, transformers.DataCollatorForSeq2Seq(tokenizer, model)
    else:
        rows, size, collate = Given(turns), 1, lambda batches: batches[0]
    arguments = transformers.Seq2SeqTrainingArguments(
        str(turns.folder / "run"),
        per_device_train_batch_size=size,
        learning_rate=settings["learning_rate"],
        lr_scheduler_type="cosine",
        warmup_steps=settings["warmup_steps"],
        max_steps=settings["pretrain_steps"],
        save_strategy="no",
        use_cpu=True,
    )
    transformers.Seq2SeqTrainer(model, arguments, collate, rows, callbacks=[TakingTurns()]).train()


if __name__ == "__main__":
    main(Turns())
