"""What `transformers` makes of some lines. It runs in an environment of its own.

python run_transformers.py MODEL JOB.json ANSWERS.npz
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

_BATCH = 25


def main(name: str, job_file: str, answers_file: str) -> None:
    job = json.loads(Path(job_file).read_bytes())
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    is_bart = model.config.model_type == "bart"
    sources = [f"{job['prefix']} {line}".strip() for line in job["sources"]]
    source_ids, target_ids = (tokenizer(lines).input_ids for lines in (sources, job["targets"]))
    # Plain greedy search, without what the model's own generation config adds.
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=model.config.decoder_start_token_id,
        eos_token_id=model.config.eos_token_id,
        pad_token_id=model.config.pad_token_id,
        forced_bos_token_id=model.config.bos_token_id if is_bart else None,
    )
    logits, outputs = {}, []
    for start in range(0, len(sources), _BATCH):
        rows = slice(start, start + _BATCH)
        batch = tokenizer(
            sources[rows], text_target=job["targets"][rows], padding=True, return_tensors="pt"
        )
        with torch.no_grad():
            found = model(**batch).logits.numpy()
            del batch["labels"]
            written = model.generate(**batch, max_new_tokens=max(job["limits"][rows]) + is_bart)
        for row, (values, ids) in enumerate(zip(found, written.tolist(), strict=True), start):
            # BART's first label is the token that our decoder starts from.
            logits[f"logits_{row}"] = values[int(is_bart) : len(target_ids[row])]
            words = ids[1 + is_bart :][: job["limits"][row] - 1]
            outputs.append(tokenizer.decode(words, True, clean_up_tokenization_spaces=False))
    texts = {
        "version": transformers.__version__,
        "source_ids": source_ids,
        "target_ids": [ids[int(is_bart) :] for ids in target_ids],
        "outputs": outputs,
    }
    np.savez(answers_file, texts=json.dumps(texts), **logits)


if __name__ == "__main__":
    main(*sys.argv[1:])
