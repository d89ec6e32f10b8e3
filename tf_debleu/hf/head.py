"""Runs a model up to its output matrix, so that the loss can do without the logits."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Head(NamedTuple):
    """A model's logits, as `softcap * tanh(scale * (layer(hidden) + bias) / softcap)`."""

    layer: torch.nn.Linear
    bias: Tensor | None  # BART keeps it outside the layer.
    scale: float
    softcap: float  # 0 for none

    def run(self, model: torch.nn.Module, inputs: dict[str, Any]) -> tuple[Any, tuple]:
        """Returns the model's outputs, with one step of logits, and `(hidden, weight, bias)`."""
        seen = []

        def keep_one_step(_: Any, arguments: tuple) -> Tensor:
            seen.append(arguments[0])
            return arguments[0][:, -1:]

        with self.layer.register_forward_pre_hook(keep_one_step):
            outputs = model(**inputs)
        biases = [bias.flatten() for bias in (self.layer.bias, self.bias) if bias is not None]
        bias = self.scale * sum(biases) if biases else None
        hidden = seen[0].to(self.layer.weight.device)  # The layers may be on several devices.
        return outputs, (self.scale * hidden, self.layer.weight, bias)


@torch.no_grad()
def find_head(model: Any, inputs: dict[str, Any]) -> Head | None:
    """`None` if the logits are anything else, as with an adapter on the layer, or quantisation.

    Models differ in what they do after that layer, so one pass checks what the config suggests.
    """
    layer, config = model.get_output_embeddings(), model.config.get_text_config(decoder=True)
    if type(layer) is not torch.nn.Linear or type(layer.weight) is not torch.nn.Parameter:
        return None
    head = Head(
        layer,
        getattr(model, "final_logits_bias", None),
        (getattr(config, "logit_scale", None) or 1)
        / (getattr(config, "logits_scaling", None) or 1),
        getattr(config, "final_logit_softcapping", None) or 0.0,
    )
    # The layer's output is replaced by values wide enough to show any cap.
    ramp, shapes = torch.linspace(-40, 40, layer.out_features), []

    def give_ramp(_: Any, arguments: tuple, output: Tensor) -> Tensor:
        shapes.append(output.shape)
        return ramp.to(output.device).expand(output.shape).clone()

    with layer.register_forward_hook(give_ramp):
        logits = head.run(model, inputs)[0].logits.float().cpu()
    expected = head.scale * (ramp if head.bias is None else ramp + head.bias.flatten().cpu())
    if head.softcap:
        expected = head.softcap * torch.tanh(expected / head.softcap)
    fits = shapes == [logits.shape] and logits.ndim == 3
    return head if fits and torch.allclose(logits, expected, rtol=0.005, atol=0.005) else None
