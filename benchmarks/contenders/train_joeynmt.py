"""JoeyNMT's training loop and search, on tf-debleu's vocabulary, batches and learning rates."""

from types import SimpleNamespace
from typing import Any

import torch
from joeynmt.batch import Batch
from joeynmt.config import parse_train_args
from joeynmt.model import build_model
from joeynmt.search import search
from joeynmt.training import TrainManager
from joeynmt.vocabulary import Vocabulary
from turns import Turns, join_pieces, length_limit

CPU = torch.device("cpu")
SPECIALS = SimpleNamespace(
    **{"unk_token": "<unk>", "pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"},
    **{"unk_id": 0, "pad_id": 1, "bos_id": 2, "eos_id": 3, "sep_token": None, "lang_tags": []},
)
# JoeyNMT's ids for tf-debleu's first four. All the others are the same.
SPECIAL_IDS = torch.tensor([1, 2, 3, 0])


def model_config(settings: dict[str, Any]) -> dict[str, Any]:
    width, dropout = settings["embedding_size"], settings["dropout"]
    both = {"embeddings": {"embedding_dim": width, "scale": True}, "dropout": dropout}
    if settings["model"] == "transformer":
        both |= {"type": "transformer", "num_layers": settings["layers"], "num_heads": 4}
        both |= {"hidden_size": width, "ff_size": settings["hidden_size"], "layer_norm": "pre"}
        return {"encoder": both, "decoder": both, "tied_softmax": True}
    both |= {"type": "recurrent", "rnn_type": "lstm"}
    decoder = {"hidden_size": settings["hidden_size"], "attention": "luong"}
    return {
        "encoder": both | {"hidden_size": settings["encoder_size"], "bidirectional": True},
        "decoder": both | decoder | {"hidden_dropout": dropout},
        "tied_softmax": True,
    }


def make_batch(source: torch.Tensor, target: torch.Tensor | None = None) -> Batch:
    lengths, rows = (source != SPECIALS.pad_id).sum(1), torch.arange(len(source))
    marks = (SPECIALS.pad_id, SPECIALS.eos_id)
    return Batch(source, lengths, None, target, None, rows, CPU, *marks, target is not None)


def own_ids(rows: list[list[int]]) -> torch.Tensor:
    ids = torch.tensor(rows)
    return torch.where(ids < len(SPECIAL_IDS), SPECIAL_IDS[ids % len(SPECIAL_IDS)], ids)


def main(turns: Turns) -> None:
    settings, rates = turns.settings, turns.job["rates"]
    torch.set_num_threads(turns.job["threads"])
    torch.manual_seed(settings["seed"])
    source, target = (Vocabulary(pieces, SPECIALS) for pieces in turns.job["vocabularies"])
    model = build_model(model_config(settings), source, target)
    model.loss_function = ("crossentropy", settings["label_smoothing"])

    def translate(sources: list[list[str]], beam: int) -> list[str]:
        model.eval()
        batch = make_batch(torch.tensor(source.sentences_to_ids(sources, bos=False)[0]))
        places = batch.sort_by_src_length()
        ids = search(model, batch, length_limit(sources), beam, settings["length_penalty"])[0]
        return [join_pieces(pieces) for pieces in target.arrays_to_sentences(ids[places])]

    class TakingTurns(TrainManager):
        def _validate(self, valid_data: Any) -> None:
            turns.wait(translate)

    class Data:
        batch_sampler = SimpleNamespace(set_seed=lambda seed: None)

        def make_iter(self, **options: Any) -> "Data":
            return self

        def __iter__(self) -> Any:
            for rate, (source_ids, target_ids) in zip(rates, turns.batches(), strict=True):
                manager.optimizer.param_groups[0]["lr"] = rate
                begun = torch.nn.functional.pad(own_ids(target_ids), (1, 0), value=SPECIALS.bos_id)
                yield make_batch(own_ids(source_ids), begun)

    training = {
        "batch_size": settings["batch_tokens"],
        "batch_type": "token",
        "normalization": "tokens",
        "adam_betas": [0.9, 0.98],
        "clip_grad_norm": 5.0,
        "learning_rate_min": 0.0,
        "scheduling": "exponential",  # It needs one. `Data` sets each step's rate over it.
        "logging_freq": settings["pretrain_eval_every"],
        "validation_freq": settings["pretrain_eval_every"],
    }
    autocast, arguments = {"device_type": "cpu", "enabled": False}, parse_train_args(training)
    turns.begin_training()
    manager = TakingTurns(0, model, turns.folder, CPU, autocast=autocast, train_args=arguments)
    print("Parameters:", sum(weight.numel() for weight in model.parameters()))
    manager.train_and_validate(Data(), Data())


if __name__ == "__main__":
    main(Turns())
