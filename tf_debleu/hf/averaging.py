"""A running mean of the trained weights, in which step t counts t times."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

# A checkpoint's model has the mean, which is what was scored. This file has what training needs.
_FILE = "training_weights.safetensors"


class WeightAverage(transformers.TrainerCallback):
    """Leaves the mean in the model when training ends."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.resume_from: str | None = None
        self._pairs: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}  # weight, float32 mean

    @torch.no_grad()
    def on_train_begin(self, *_: Any, model: Any, **__: Any) -> None:
        weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
        if self.enabled:
            self._pairs = {n: (w, w.to(torch.float32, copy=True)) for n, w in weights.items()}
        if self.resume_from and (path := Path(self.resume_from, _FILE)).exists():
            with safetensors.safe_open(path, "pt") as stored:
                for name, weight in weights.items():
                    weight.copy_(stored.get_tensor(name))
                    if self.enabled:
                        self._pairs[name][1].copy_(stored.get_tensor(f"mean of {name}"))
        self.resume_from = None

    @torch.no_grad()
    def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        for weight, mean in self._pairs.values():
            mean.lerp_(weight.float(), 2 / (state.global_step + 1))

    def on_train_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        if not (args.load_best_model_at_end and state.best_model_checkpoint):
            self._assign_mean()
        self._pairs = {}

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        """The model has the mean for a while, and then exactly the weights that it had."""
        held = [(w, w.detach().to("cpu", copy=True)) for w, _ in self._pairs.values()]
        self._assign_mean()
        try:
            yield
        finally:
            for weight, value in held:
                weight.detach().copy_(value)

    def save(self, checkpoint: Path, resumable: bool) -> None:
        """The mean is stored too: the model's own file may round it, or rename its weights."""
        tensors: dict[str, torch.Tensor] = {}
        for name, (weight, mean) in self._pairs.items():
            tensors |= {name: weight.detach().contiguous(), f"mean of {name}": mean.contiguous()}
        # An earlier run in the same folder may have left its own.
        (checkpoint / _FILE).unlink(missing_ok=True)
        if tensors and resumable:
            checkpoint.mkdir(parents=True, exist_ok=True)
            safetensors.torch.save_file(tensors, checkpoint / _FILE)

    def _assign_mean(self) -> None:
        for weight, mean in self._pairs.values():
            weight.detach().copy_(mean)
