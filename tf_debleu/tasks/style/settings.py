"""The settings that both style transfer tasks have."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

from tf_debleu.config.options import option
from tf_debleu.config.settings import Settings
from tf_debleu.corpora import LabelledCorpus, load_labelled
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.labelled import Sentences, load_sentences

MAX_STRENGTH = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class StyleSettings(Settings):
    HELP = """Trains a model that rewrites sentences in another style, then scores and exports it.

    tf-debleu style_transfer --data=yelp --lambda_d=0.1
    """
    MAIN_SCORES = ("accuracy", "self_bleu")

    text_column: str | None = option(
        None, "The table's column of sentences.", "files", role="incidental"
    )
    label_column: str | None = option(
        None,
        "The table's column of styles, or several, between commas.",
        "files",
        role="incidental",
    )
    preset: str = option(
        "small",
        "Sizes and schedule. fluent starts from a pretrained model, and writes the best text.",
        choices=("small", "paper", "best", "fluent"),
    )
    rerank: float = option(
        0.0, "The classifier's weight in choosing among the beams. 0: no reranking.", at_least=0
    )
    # Rarer words stay outside the vocabulary, and teach the model to carry such words through.
    min_count: int = 3

    def load_corpus(
        self, data: Any, notify: Callable[[str], None], seen: Any = None
    ) -> tuple[Self, LabelledCorpus]:
        return self, load_labelled(
            data,
            encoding=self.encoding,
            text_column=self.text_column,
            label_column=self.label_column,
            notify=notify,
            rules=self.data_rules,
        )

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Sentences]:
        reader = Reader(self.encoding, notify, self.rules_for_other_data())
        found = load_sentences(data, split, reader, self.text_column, self.label_column)
        return found.split, found
