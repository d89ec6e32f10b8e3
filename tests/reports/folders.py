"""Small run folders, written as the trainers write them."""

import html.parser
import random

import sacrebleu

from tf_debleu.config.phases import Phase, Update
from tf_debleu.registry import settings_class
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json, write_json, write_lines
from tf_debleu.runs.folder import Metric, RunFolder

SIGNATURE = "nrefs:1|case:mixed|eff:no|tok:none|smooth:exp|version:2.6.0"
UPDATE = Update("generator", {"debleu": 1.0}, 0.1)
_WORDS = random.Random(0)
REFERENCES = [" ".join(f"w{_WORDS.randrange(50)}" for _ in range(10)) for _ in range(40)]


def outputs(error_rate, seed):
    rng = random.Random(seed)
    return [
        " ".join("wrong" if rng.random() < error_rate else word for word in line.split())
        for line in REFERENCES
    ]


def make_run(path, task="translation", *, errors=0.3, seconds=10.0, test=True, **settings):
    """A finished run of two phases, whose outputs get the share `errors` of their words wrong."""
    run = RunFolder(path)
    is_style = task == "style_transfer"
    defaults = {"seed": 1, "data": "data", "init_from": "pretrained", "preset": "small"}
    if is_style:
        defaults |= {"lambda_d": 0.1, "lambda_c": 0.1}
    else:
        defaults |= {"source": "de", "target": "en", "model": "lstm", "objective": "debleu"}
    settings = defaults | settings
    RunConfig(
        settings=settings_class(task, settings)(**settings),
        phases=[Phase(name, [UPDATE], 20, 100, 10) for name in ("mask_2_2", "mask_1_0")],
        versions={"sacrebleu": "2.6.0"},
        data_hashes={"train": "aaaaaaaa", "dev": "bbbbbbbb", "test": "cccccccc"},
        bleu_tokenize="none",
        styles=["sad", "glad"] if is_style else [],
    ).write(run)

    lines = outputs(errors, settings["seed"])
    bleu = sacrebleu.corpus_bleu(lines, [REFERENCES], tokenize="none").score
    if is_style:
        scores = {"self_bleu": bleu, "accuracy": 80.0 + settings["seed"], "copies": 2.0}
        files = {"test.sad": slice(25), "test.glad": slice(25, None)}
    else:
        scores = {"bleu": bleu, "greedy_bleu": bleu - 1, "chrf": 55.0, "length_ratio": 0.987}
        files = {"test.en": slice(None)}
    dev = {name: value / 2 for name, value in scores.items()}
    main = next(iter(scores))
    phase = {"steps": 20, "epochs": 2.0, "seconds": seconds / 2, "tokens_per_second": 5300.0}
    results = {
        "dev": dev,
        "signatures": {main: SIGNATURE},
        "best": {"phase": "mask_1_0", "step": 40},
        "phases": [{"name": name, **phase, "dev": dev} for name in ("mask_2_2", "mask_1_0")],
    }
    write_json(run.results_file, results | ({"test": scores} if test else {}))
    for name, part in files.items() if test else ():
        write_lines(run.output_file(name), lines[part])
        write_lines(run.reference_file(name), REFERENCES[part])

    for step in range(0, 41, 10):
        logged = {
            f"dev/{name}": dev[name] * (60 + step) / 100 for name in list(dev)[: 1 + is_style]
        }
        if step:
            logged |= {"train/loss": 10 / step, "train/seconds": seconds * step / 40}
        name = "mask_2_2" if step <= 20 else "mask_1_0"
        run.append_metrics(Metric(step, name, *item) for item in logged.items())
    return run


def edit_config(run, **changes):
    write_json(run.config_file, read_json(run.config_file) | changes)


def cells(markdown):
    """A Markdown table as {first cell: {column: cell}}."""
    header, _, *rows = [
        [cell.strip() for cell in line[2:-2].split(" | ")]
        for line in markdown.splitlines()
        if line.startswith("| ")
    ]
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


class Page(html.parser.HTMLParser):
    """The tags of a page, and each piece of text with the tag that came before it."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags and data.strip():
            self.texts.append((self.tags[-1][0], data))

    def text_of(self, tag):
        return [text for name, text in self.texts if name == tag]
