"""Run by `test_trainer.py` under `torchrun`, with a folder for what the first process finds."""

import sys
from pathlib import Path

import torch

from tests.hf import tiny


def trained(folder, **changes):
    rows = tiny.rows()
    rows[2]["labels"] = [tiny.X] * len(rows[2]["labels"])
    trainer = tiny.trainer(folder, tiny.model(), rows, max_steps=2, use_cpu=True, **changes)
    scores = trainer.train().metrics | trainer.evaluate(tiny.rows(5))
    names = ("train_loss", "eval_bleu", "eval_length_ratio")
    return tiny.weights(trainer.model), [scores[name] for name in names]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    # One of the batches has no label at all.
    results = [
        trained(folder, per_device_train_batch_size=size, gradient_accumulation_steps=4 // size)
        for size in (4, 1)
    ]
    assert not {"keras", "tensorflow"} & sys.modules.keys()
    if torch.distributed.get_rank() == 0:
        torch.save(results, folder / "results.pt")
    torch.distributed.destroy_process_group()
