"""Fine-tunes t5-small on lines of `source<TAB>target`. Under `torchrun` it uses several processes.

python examples/transformers_t5.py pairs.tsv runs/t5 [MODEL]
"""

import sys
from pathlib import Path

import transformers as hf

from tf_debleu.hf import DEBLEUTrainer


def main(pairs: str, output_dir: str, name: str = "google-t5/t5-small") -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(name)
    lines = Path(pairs).read_text(encoding="utf-8-sig").splitlines()
    cells = [line.split("\t") for line in lines if line.strip()]
    rows = [{"prompt": source, "completion": target} for source, target in cells]
    arguments = hf.TrainingArguments(
        output_dir, learning_rate=3e-4, logging_strategy="epoch", save_strategy="no"
    )
    trainer = DEBLEUTrainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main(*sys.argv[1:])
