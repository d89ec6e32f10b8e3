"""The true BLEU of greedy decodes, which the teacher-forced loss never sees."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sacrebleu
import torch
from accelerate.utils import gather_object
from torch.nn.utils.rnn import pad_sequence

from tf_debleu.hf.batches import has_media, last_answer
from tf_debleu.hf.counts import IGNORED_ID
from tf_debleu.hf.rows import RowEncoder
from tf_debleu.metrics.scores import bleu_options, bleu_tokenizer, reference_sets

Ids = tuple[int, ...]
Example = tuple[Ids, list[Ids]]  # A prompt and its references.


def examples_of(batch: Mapping[str, Any], encoder: RowEncoder) -> Iterator[Example]:
    """Each row's last answer. A batch whose prompts are more than text gives none."""
    if "input_ids" not in batch or has_media(batch):
        return
    for row, (ids, labels) in enumerate(zip(batch["input_ids"], batch["labels"], strict=True)):
        places = torch.arange(len(ids), device=ids.device)
        mask = batch.get("attention_mask")
        read = mask[row] != 0 if mask is not None and mask.ndim == 2 else places >= 0
        if not encoder.is_encoder_decoder:
            start, stop = last_answer([IGNORED_ID, *labels[1:].tolist()], encoder.end_ids)
            labels, read = labels[start:stop], read & (places < start)
            if start and "position_ids" in batch:  # Of packed texts, the answer's own.
                read &= places >= start - batch["position_ids"][row, start]
        answers = [labels, *(batch["references"][row] if "references" in batch else ())]
        references = [tuple(answer[answer != IGNORED_ID].tolist()) for answer in answers]
        if references[0] and read.any():
            yield tuple(ids[read].tolist()), [reference for reference in references if reference]


def free_scores(
    trainer: Any, examples: Sequence[Example], encoder: RowEncoder, most: int | None
) -> dict[str, float]:
    """Decodes each distinct prompt of all processes once, and scores it on all its references."""
    references: dict[Ids, set[Ids]] = {}
    for prompt, answers in gather_object(list(examples)):
        references.setdefault(prompt, set()).update(answers)
    if not references:
        return {}
    # The hash of integers is the same in every process, and gives a fair sample.
    prompts = sorted(sorted(references, key=hash)[:most], key=len)
    # Room to run on, so that a model that loops shows it.
    limit = 2 * max(len(answer) for prompt in prompts for answer in references[prompt]) + 8
    args, size = trainer.args, trainer.args.per_device_eval_batch_size
    model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
    mine, decoded, was_training = prompts[args.process_index :: args.world_size], [], model.training
    model.eval()
    with trainer.accelerator.autocast():
        for start in range(0, len(mine), size):
            decoded += _greedy(model, mine[start : start + size], encoder, limit)
    model.train(was_training)
    outputs = dict(gather_object(list(zip(mine, decoded, strict=True))))

    def text(ids: Sequence[int]) -> str:
        words = list(itertools.takewhile(lambda token: token not in encoder.end_ids, ids))
        if encoder.tokenizer is None:
            return " ".join(map(str, words))
        return encoder.tokenizer.decode(words, skip_special_tokens=True).strip()

    texts = [[text(answer) for answer in references[prompt]] for prompt in prompts]
    tokenize = bleu_tokenizer([answers[0] for answers in texts])
    bleu = sacrebleu.BLEU(**bleu_options(tokenize, texts)).corpus_score(
        [text(outputs[prompt]) for prompt in prompts], reference_sets(texts)
    )
    return {"bleu": bleu.score, "length_ratio": bleu.ratio}


def _greedy(model: Any, prompts: list[Ids], encoder: RowEncoder, limit: int) -> list[list[int]]:
    side = "right" if encoder.is_encoder_decoder else "left"
    rows = [torch.tensor(prompt, device=model.device) for prompt in prompts]
    ids = pad_sequence(rows, True, encoder.pad_id, side)
    start = 1 if encoder.is_encoder_decoder else ids.shape[1]
    outputs = model.generate(
        input_ids=ids,
        attention_mask=pad_sequence(list(map(torch.ones_like, rows)), True, 0, side),
        max_new_tokens=min(limit, encoder.max_length - start) if encoder.max_length else limit,
        do_sample=False,
        num_beams=1,
        num_return_sequences=1,
        no_repeat_ngram_size=0,  # A model's own settings against repeats would hide its loops.
        repetition_penalty=1.0,
        use_cache=True,
        return_dict_in_generate=False,
        eos_token_id=list(encoder.end_ids) or None,
        pad_token_id=encoder.pad_id,
    )
    return outputs[:, start:].tolist()
