"""The README.md of an exported model, and the list of what it does otherwise than its run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_debleu.export.huggingface import typed_prefix
from tf_debleu.models.pretrained import PretrainedModel
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_hub import HUB, repository_and_revision

_ROWS = {"This model": "", "The base model": "untouched_", "Copying the source": "copy_"}
_USAGE = """```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("FOLDER")
model = AutoModelForSeq2SeqLM.from_pretrained("FOLDER")
prefix = {prefix!r}
inputs = tokenizer([prefix + "A sentence."], return_tensors="pt", padding=True)
print(tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True))
```"""


def left_behind(model: PretrainedModel, config: RunConfig) -> list[str]:
    """What the run and its SavedModel do around the model, and other libraries do not."""
    found = [
        "Placeholders, tags, links and addresses are not protected. The model copies them only as "
        "well as its training pairs taught it.",
        "Lines are not cut into sentences, their layout is not kept, and outputs are not checked.",
    ]
    if not model.files.architecture.byte_level:
        found.append("A character that the vocabulary lacks is lost, and not copied.")
    if config.settings.beam_size > 1:
        reward = f", and has no word reward (here {config.word_reward:g})"
        found.append(
            "Beam search may choose other outputs: `transformers` divides a score by length ** "
            f"penalty, not by ((5 + length) / 6) ** penalty{reward if config.word_reward else ''}."
        )
    start = model.decoder.stack.embeddings[model.frame.before_target[0]]
    if model.files.config["model_type"] == "marian" and start.numpy().any():
        found.append(
            "CTranslate2 starts Marian's decoder from zeros, and this model's start token has "
            "another embedding. Its outputs there will differ."
        )
    return found


def model_card(model: PretrainedModel, config: RunConfig, results: Mapping[str, Any]) -> str:
    name, adaptation = config.settings.pretrained_model or "", model.files.adaptation
    on_hub = name.startswith(HUB)
    base = re.sub(r"[^\w./-]", "_", repository_and_revision(name)[0] if on_hub else Path(name).name)
    commit = re.sub(r"\W", "", config.model_commit or "")
    split = "test" if "test" in results else "dev"
    scores = results[split]
    lines = [
        *("---", "library_name: transformers", "pipeline_tag: translation"),
        *([f'base_model: "{base}"'] if on_hub else []),
        *("tags: [tf-debleu]", "---", "", f"# `{base}`, fine-tuned with tf-debleu", ""),
        *([f"It began from the commit `{commit}`.", ""] if commit else []),
        f"| On the {split} set, with a beam of {config.settings.beam_size} | BLEU | chrF |",
        "|---|--:|--:|",
        *(
            f"| {row} | {scores[f'{key}bleu']:.1f} | {scores[f'{key}chrf']:.1f} |"
            for row, key in _ROWS.items()
            if {f"{key}bleu", f"{key}chrf"} <= scores.keys()
        ),
        *("", "## Use", ""),
        "Put the prefix before each source." if typed_prefix(model) else "It needs no prefix.",
    ]
    if adaptation.source_language:
        lines.append("The tokenizer and `generation_config.json` add the language tokens.")
    lines += ["", _USAGE.format(prefix=typed_prefix(model)), ""]
    if count := len(adaptation.new_tokens):
        lines += [f"The vocabulary has {count:,} more tokens than the base model's.", ""]
    lines += ["## Differences from tf-debleu, which made these scores", ""]
    return "\n".join([*lines, *(f"- {line}" for line in left_behind(model, config))])
