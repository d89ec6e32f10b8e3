"""`LinearDEBLEULoss` beside plain cross-entropy, from hidden states to both gradients.

    python benchmarks/no_logits.py [--hidden=896] [--rows=8] [--bfloat16] [--compile]

The batch has 4,096 tokens, all labelled, and each row is one answer. Memory leaves out the inputs,
and includes their gradients. Cross-entropy takes about 8 GB.
"""

import argparse
import functools
from collections.abc import Callable

import torch
from _costs import cuda_rise, print_costs, resident_rise

from tf_debleu.hf import LinearDEBLEULoss


def cross_entropy(labels: torch.Tensor, hidden: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """As `transformers` has it."""
    logits = (hidden @ weight.T).float()
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"tokens": 4096, "words": 152_000, "hidden": 896, "rows": 8, "rounds": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--compile", action="store_true", help="adds the compiled loss")
    flags = parser.parse_args()

    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.manual_seed(0)
    labels = torch.randint(flags.words, (flags.rows, flags.tokens // flags.rows))
    hidden = torch.randn(*labels.shape, flags.hidden)
    weight = torch.randn(flags.words, flags.hidden) / flags.hidden**0.5
    dtype = torch.bfloat16 if flags.bfloat16 else torch.float32
    tensors = [x.to(dtype).requires_grad_() for x in (hidden, weight)]
    torch.set_default_device(None)

    def run(loss: Callable) -> float:
        return float(torch.autograd.grad(loss(labels, *tensors), tensors)[1][0, 0])

    losses = {"cross-entropy": cross_entropy, "`LinearDEBLEULoss`": LinearDEBLEULoss()}
    if flags.compile:
        losses["the same, compiled"] = torch.compile(LinearDEBLEULoss(), fullgraph=True)
    works = {name: functools.partial(run, loss) for name, loss in losses.items()}
    title = f"{tuple(hidden.shape)} by {flags.words:,}, {dtype}"
    print_costs(title, works, flags.rounds, on_gpu, cuda_rise if on_gpu else resident_rise)


if __name__ == "__main__":
    main()
