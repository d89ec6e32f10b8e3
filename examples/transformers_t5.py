"""Fine-tunes t5-small on lines of `source<TAB>target`, in transformers' own Seq2SeqTrainer.

KERAS_BACKEND=torch python examples/transformers_t5.py pairs.tsv runs/t5 [MODEL]
"""

import sys
from pathlib import Path

import transformers as hf

from tf_debleu import DEBLEULoss


def main(pairs: str, output_dir: str, name: str = "google-t5/t5-small") -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(name)
    lines = Path(pairs).read_text(encoding="utf-8-sig").splitlines()
    rows = [line.split("\t") for line in lines if line.strip()]
    # The collator pads labels with -100, which is always padding, so no id has to be.
    loss = DEBLEULoss(
        from_logits=True, pad_id=None, eos_id=tokenizer.eos_token_id, cross_entropy_weight=1.0
    )
    settings = {"learning_rate": 3e-4, "logging_strategy": "epoch", "save_strategy": "no"}
    trainer = hf.Seq2SeqTrainer(
        model,
        hf.Seq2SeqTrainingArguments(output_dir, **settings),
        data_collator=hf.DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=[tokenizer(source, text_target=target) for source, target in rows],
        processing_class=tokenizer,
        compute_loss_func=lambda outputs, labels, num_items_in_batch: loss(labels, outputs.logits),
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main(*sys.argv[1:])
