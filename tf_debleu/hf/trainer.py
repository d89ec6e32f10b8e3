"""A `transformers.Trainer` for the one-pass recipe."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from tf_debleu.errors import InputError
from tf_debleu.hf import batches
from tf_debleu.hf.averaging import WeightAverage
from tf_debleu.hf.counts import IGNORED_ID
from tf_debleu.hf.free_decodes import Example, examples_of, free_scores
from tf_debleu.hf.head import Head, find_head
from tf_debleu.hf.loss import Counts, LinearDEBLEULoss
from tf_debleu.hf.rows import RowEncoder

# With no evaluation planned, this many training rows are decoded: at the end, and at logging steps
# that are at least a tenth of the run and this many steps apart.
_SAMPLE_ROWS, _FEWEST_STEPS_APART = 32, 50


class DEBLEUTrainer(transformers.Trainer):
    """Trains a causal or encoder-decoder model on `LinearDEBLEULoss`, in one teacher-forced pass.

    Counts pool over all processes and all accumulated batches, so an update does not depend on how
    its rows are divided. Rows are tokenised, or hold `prompt` and `completion`, or `messages`.
    Beside the arguments of `Trainer` it takes:

    Args:
        temperature, cross_entropy_weight, weights: those of the loss.
        max_references: rows with the same prompt are one another's references, up to this many in
            all. Those of a `references` column are added to them.
        average_weights: whether scores, checkpoints and the final model use the weights' running
            mean, in which step t counts t times.
        decode_rows: the most prompts to decode for `bleu` and `length_ratio`. `None` is all of an
            evaluation set, and 0 is none.
    """

    loss_is_scaled_for_ga = True
    data_collator: Any  # The user's own, or `None`.

    def __init__(
        self,
        *args: Any,
        temperature: float = 0.5,
        cross_entropy_weight: float = 0.3,
        weights: Sequence[float] = (0.1, 0.3, 0.3, 0.3),
        max_references: int = 8,
        average_weights: bool = True,
        decode_rows: int | None = None,
        **kwargs: Any,
    ) -> None:
        if max_references < 1:
            raise InputError(f"max_references is {max_references}. Give 1 or more.")
        if decode_rows is not None and decode_rows < 0:
            raise InputError(f"decode_rows is {decode_rows}. Give 0 or more, or None for all.")
        given = inspect.signature(super().__init__).bind(*args, **kwargs).arguments
        if given.get("compute_loss_func") is not None:
            raise InputError("DEBLEUTrainer has its own loss. Leave out compute_loss_func.")
        super().__init__(*args, **kwargs)
        if not hasattr(self.model, "generate"):
            raise InputError(
                f"{type(self.model).__name__} does not generate text. Load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM."
            )
        self._is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if self._is_sharded and (average_weights or decode_rows != 0):
            raise InputError(
                "Under FSDP or DeepSpeed no process has the whole model. "
                "Pass average_weights=False and decode_rows=0."
            )
        if given.get("data_collator") is None:
            self.data_collator = None
        self.max_references, self.decode_rows = max_references, decode_rows
        self._encoder = RowEncoder.of(self.model, self.processing_class)
        self.loss = LinearDEBLEULoss(
            temperature=temperature,
            cross_entropy_weight=cross_entropy_weight,
            weights=weights,
            end_ids=self._encoder.end_ids,
            label_smoothing=self.args.label_smoothing_factor,
        )
        self._average = WeightAverage(average_weights)
        self.callback_handler.callbacks.insert(0, self._average)  # Others see the final weights.
        self._heads: dict[Any, Head | None] = {}  # By model, since `model_init` makes new ones.
        self._step_batches: list[Any] = []
        self._step_counts: Counts | None = None
        self._sample: list[Example] = []
        self._decoded_at = 0

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        self._signature_columns: list[str] = [
            *dict.fromkeys([*self._signature_columns, *batches.COLUMNS])
        ]

    def _get_dataloader(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        """Gives each dataset a collator of its own, so that no references pass between them."""
        given = self.data_collator
        batcher = batches.Batcher(self._encoder, given, self.max_references)
        if not isinstance(dataset, torch.utils.data.IterableDataset):
            batcher.read(dataset[row] for row in range(len(dataset)))
        self.data_collator = batcher
        try:
            return super()._get_dataloader(dataset, *args, **kwargs)
        finally:
            self.data_collator = given

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> tuple[list, Any]:
        self._step_batches, labels = super().get_batch_samples(*args, **kwargs)
        self._step_counts = None
        return self._step_batches, labels

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        if len(self._sample) < _SAMPLE_ROWS and self._decodes_training_rows():
            self._sample += examples_of(inputs, self._encoder)
        if len(self._step_batches) > 1 and inputs is self._step_batches[0]:
            self._step_counts = self._count_ahead(model)
        loss = super().training_step(model, inputs, num_items_in_batch)
        if self._step_batches and inputs is self._step_batches[-1]:
            self._step_batches, self._step_counts = [], None
        return loss

    @torch.no_grad()
    def _count_ahead(self, model: Any) -> Counts:
        """Each accumulated batch's gradient needs the counts of all, so a pass finds them first.

        The random state is put back, so that the second pass drops the same units.
        """
        model.train()
        device = self.args.device
        devices = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(devices, device_type=device.type):
            inputs = map(self._prepare_inputs, self._step_batches)
            return self._pooled([self._count(model, batch)[0] for batch in inputs])

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        counts, outputs = self._count(model, inputs, with_logits=return_outputs)
        pooled = self._step_counts or self._pooled([counts])
        parts = len(self._step_batches) if self._step_counts else 1
        # `Trainer` adds up the parts' values, and takes the mean of the processes' gradients.
        loss = self.loss.score(counts, pooled).to(self.args.device)
        loss = loss.detach() / parts + self.args.world_size * (loss - loss.detach())
        if (balance := getattr(outputs, "aux_loss", None)) is not None:  # A mixture of experts.
            weight = getattr(self.model.config.get_text_config(), "router_aux_loss_coef", 0)
            loss = loss + weight * balance.mean().to(loss.device) / parts
        return (loss, outputs) if return_outputs else loss

    def _pooled(self, parts: list[Counts]) -> Counts:
        rows = torch.stack([torch.cat(counts).detach() for counts in parts])
        return Counts.pooled(self.accelerator.gather(rows))

    def _count(self, model: Any, batch: Any, with_logits: bool = False) -> tuple[Counts, Any]:
        inputs = dict(batch)
        labels, references = inputs.pop("labels"), inputs.pop("references", None)
        if not self._encoder.is_encoder_decoder:
            shifted = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=IGNORED_ID)
            labels = inputs.pop("shift_labels", shifted)
        elif "decoder_input_ids" not in inputs:
            inputs["decoder_input_ids"] = self._decoder_inputs(labels)
        if with_logits or not (head := self._head(inputs)):
            outputs = model(**inputs)
            (hidden, *layer), softcap = (outputs.logits, None), 0.0
        else:
            outputs, (hidden, *layer) = head.run(model, inputs)
            softcap = head.softcap
        hidden = hidden[:, -labels.shape[1] :]  # Prompt tuning puts steps of its own in front.
        with self.accelerator.autocast():
            counts = self.loss.count(labels, hidden, *layer, references=references, softcap=softcap)
        return counts, outputs

    def _decoder_inputs(self, labels: torch.Tensor) -> torch.Tensor:
        if hasattr(self.model, "prepare_decoder_input_ids_from_labels"):
            return self.model.prepare_decoder_input_ids_from_labels(labels=labels)
        start_id = self.model.config.decoder_start_token_id
        ids = torch.nn.functional.pad(labels[:, :-1], (1, 0), value=start_id)
        return ids.masked_fill(ids == IGNORED_ID, self._encoder.pad_id)

    def _head(self, inputs: dict[str, Any]) -> Head | None:
        if self._is_sharded or self.args.n_gpu > 1:
            return None  # Only inside the model's call is the output matrix whole.
        if self.model not in self._heads:
            model = self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
            was_training = model.training
            self._heads = {self.model: find_head(model.eval(), inputs)}
            model.train(was_training)
        return self._heads[self.model]

    def prediction_step(
        self, model: Any, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None
    ) -> tuple:
        if not prediction_loss_only:
            return super().prediction_step(model, inputs, False, ignore_keys)
        with torch.no_grad():
            return self.compute_loss(model, self._prepare_inputs(inputs)), None, None

    def evaluation_loop(
        self, dataloader: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any
    ) -> Any:
        with self._average.in_place():
            output = super().evaluation_loop(
                dataloader, *args, metric_key_prefix=metric_key_prefix, **kwargs
            )
            if self.decode_rows != 0:
                examples = [x for batch in dataloader for x in examples_of(batch, self._encoder)]
                for name, score in self._free_scores(examples).items():
                    output.metrics.setdefault(f"{metric_key_prefix}_{name}", score)
        return output

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        apart = max(self.state.max_steps / 10, _FEWEST_STEPS_APART)
        due = "loss" in logs and self.state.global_step - self._decoded_at >= apart
        if (due or "train_loss" in logs) and self._decodes_training_rows():
            self._decoded_at = self.state.global_step
            with self._average.in_place():
                logs.update(self._free_scores(self._sample[:_SAMPLE_ROWS]))
        super().log(logs, *args, **kwargs)

    def _decodes_training_rows(self) -> bool:
        return self.decode_rows != 0 and self.args.eval_strategy == "no"

    def _free_scores(self, examples: list[Example]) -> dict[str, float]:
        return free_scores(self, examples, self._encoder, self.decode_rows)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.args.should_save:
            folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
            self._average.save(folder, resumable=not self.args.save_only_model)
        with self._average.in_place():
            super()._save_checkpoint(model, trial)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, *args: Any, **kwargs: Any) -> None:
        super()._load_from_checkpoint(resume_from_checkpoint, *args, **kwargs)
        self._average.resume_from = resume_from_checkpoint
