"""The VAE's training: an autoencoder, then the classifier's and DEBLEU's terms."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tf_debleu.config.phases import Phase, Update
from tf_debleu.data.batching import Examples
from tf_debleu.tasks.style.logit_adjustment import logit_adjustment
from tf_debleu.tasks.style.task import JUDGE_UPDATE, StyleTransfer
from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.style_vae.terms import StyleTerms
from tf_debleu.training.trainer import Objective


class VAETransfer(StyleTransfer):
    settings: VAESettings

    def phases(self, steps_per_epoch: Callable[[int], int]) -> list[Phase]:
        s = self.settings
        vae = {"reconstruction": 1.0, "kl": s.kl_weight}
        ramps = {"kl": s.kl_anneal_steps}
        updates = [
            Update("generator", vae, s.learning_rate, s.warmup_steps, s.decay_to, ramps),
            Update("classifier", {"classifier": 1.0}, s.learning_rate, decay_to=s.decay_to),
            JUDGE_UPDATE,
        ]
        if s.language_model:
            name, rate = "language_model", 2 * s.learning_rate
            updates.append(Update(name, {name: 1.0}, rate, s.warmup_steps, s.decay_to))
        steps = s.capped(s.pretrain_length(steps_per_epoch(s.batch_tokens)))
        phases = [
            Phase(
                "pretrain", updates, steps, s.batch_tokens, s.pretrain_eval_every, pretraining=True
            )
        ]
        if not s.added_terms:
            return phases
        updates = [Update("generator", vae | s.added_terms, s.finetune_learning_rate)]
        if s.lambda_u:
            terms = {"classifier": 1.0, "generated_labels": s.lambda_u}
            updates.append(Update("classifier", terms, s.finetune_learning_rate))
        tokens = s.finetune_batch_tokens
        for name, mask, steps in s.mask_stages(s.masks, steps_per_epoch(tokens)):
            # With no mask, DEBLEU and the classifier read the same decode.
            schedule_values = mask._asdict() if mask.masked and s.lambda_d else {}
            phases.append(
                Phase(
                    name,
                    updates,
                    steps,
                    tokens,
                    s.eval_every,
                    s.patience,
                    restore_best=bool(s.patience),
                    schedule_values=schedule_values,
                    collapse_below=s.collapse_below,
                )
            )
        return phases

    def objective(self, model: Any, examples: Examples) -> Objective:
        ids, noises = examples.source_ids, []
        for values in model.values_of_styles.T:
            counts = np.zeros((values.max() + 1, model.decoder.head.vocabulary_size))
            of_words = np.repeat(values[examples.labels.numpy()], ids.row_lengths())
            np.add.at(counts, (of_words, ids.values.numpy()), 1)
            noises.append(StyleNoise(counts, self.settings.word_noise))
        starts = logit_adjustment(examples.labels.numpy(), model.styles)
        return functools.partial(StyleTerms, model, self.settings, noises, logit_adjustment=starts)
