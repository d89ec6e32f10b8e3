"""Records tiny runs with a release, for later releases to open and resume.

    python -m tests.formats.record CHECKOUT [NAME...]

Each run is trained by CHECKOUT's own command, and stored in `releases/<commit>/<name>/`:

- `runs.tar.xz` holds the run folder twice: `stopped/` at the first checkpoint of fine-tuning, and
  `finished/`. The two have most of their arrays in common, which xz stores once.
- `expected.json` holds the command, what the run logged after the stop, its results, and what
  `generate` wrote. Its `mended` maps each row that a later release writes otherwise to the new
  row. It is filled in by hand, for changes that the changelog names, and survives a new recording.
  So does `tied`, which maps a row that the release itself writes under other rounding, at the
  same score, to the recorded one.

The runs read `inputs/`, which is written once and must not change.
"""

import contextlib
import importlib
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from tests import tiny_pretrained
from tests.formats.copies import INPUTS, PROJECT, RELEASES, logged, move_project, run_command

# Pretraining is cut short, so that dev scores still move in fine-tuning.
STEPS = "--pretrain_steps=110 --finetune_steps=12 --eval_every=4 --beam_size=2"
BATCHES = "--batch_tokens=200 --finetune_batch_tokens=100"
RATES = "--learning_rate=0.02 --finetune_learning_rate=0.002"
PAIRS = f"translation --data=pairs --source=en --target=de {STEPS} {BATCHES} {RATES}"
REVIEWS = f"style_transfer --data=reviews {STEPS} {BATCHES} {RATES}"
LSTM = "--embedding_size=12 --encoder_size=8 --hidden_size=16"
TRANSFORMER = "--model=transformer --layers=2 --heads=2 --embedding_size=12 --hidden_size=16"
# Its rate takes 400 steps to warm up.
LONGER = "--pretrain_steps=300"
# With three teacher masks, this stops the run in the middle of the first.
MASKED = "--finetune_steps=18 --eval_every=3"
QUICK = "--noscore_test"
# For models that spell words out, which takes longer to learn.
SPELLING = "--pretrain_steps=500 --batch_tokens=400 --learning_rate=0.01 --noscore_test"

# Of a flag that is given twice, the later counts.
COMMANDS = {
    "lstm": f"{PAIRS} {LSTM}",
    "transformer": f"{PAIRS} {TRANSFORMER} {LONGER} {QUICK} --objective=debleu",
    # With no teacher mask, so weak a model's soft decode blows rounding errors up.
    "t5": f"{PAIRS} {QUICK} --model=t5 --prefix=Say: --freeze=embeddings --masks=1:2",
    "bart": f"{PAIRS} {QUICK} --model=bart --learning_rate=0.01",
    "style": f"{REVIEWS} {LSTM} {QUICK} {MASKED}",
    "fluent": f"{REVIEWS} {SPELLING} --preset=fluent --model=bart --round_size=40",
    "lstm_paper": f"{PAIRS} {LSTM} {QUICK} {MASKED} --preset=paper --max_steps=110",
    "lstm_control": f"{PAIRS} {LSTM} {QUICK} --objective=debleu --control",
    "gated_t5": f"{PAIRS} {SPELLING} --model=flan --freeze=lower --objective=reinforce",
    "style_best": f"{REVIEWS} {LSTM} {QUICK} --preset=best",
    "style_paper": f"{REVIEWS} {LSTM} {QUICK} --preset=paper --encoder_size=4 --hidden_size=8"
    " --finetune_steps=20 --eval_every=2",
}
ONLY_IN = {"b4cd64b": {"lstm_recipe_1": f"{PAIRS} {LSTM} {QUICK} {MASKED} --recipe=1"}}

# The first release has no flags for sizes, and its presets' models are too large to keep in git.
FIRST_RELEASE = "39f7d50"
FIRST_COMMANDS = {
    "lstm": f"{PAIRS} {QUICK} {MASKED}",
    "transformer": f"{PAIRS} {QUICK} {MASKED} {LONGER} --model=transformer",
    "style": f"{REVIEWS} {QUICK} {MASKED}",
}
FIRST_SIZES = {"embedding_size": 12, "encoder_size": 8, "hidden_size": 16}

LINES = {
    "translation": [
        "Anna likes the warm soup.",
        "Bo buys the cold beer today!",
        "Dora wants the bread, and Bo wants the good steak.",
        "anna likes the salad",
        "The food was awful.",
        "Bo likes the soup. Anna buys the old apple.",
        'Sam wants 2 "cold" beers (see https://example.com/menu).',
    ],
    "style_transfer": [
        "the soup was awful .",
        "our waiter was friendly and the bread was great .",
        "The food was awful.",
        "I think the steak wasn't great, Anna!",
        "THE SALAD WAS COLD",
        "The Zanzibar pizza was lovely. Our waiter was rude.",
    ],
}


def pair(rng):
    """A source and its translations."""
    verbs = {"likes": ["mag", "liebt"], "buys": ["kauft"], "wants": ["will"], "sees": ["sieht"]}
    adjectives = {"warm": "warme", "cold": "kalte", "good": "gute", "old": "alte", "": ""}
    nouns = {"soup": "die Suppe", "bread": "das Brot", "beer": "das Bier", "steak": "das Steak"}
    nouns |= {"salad": "den Salat", "apple": "den Apfel"}
    name, end = rng.choice(["Anna", "Bo", "Dora", "Sam"]), rng.choice("..!")
    verb, adjective, noun = (rng.choice(list(words)) for words in (verbs, adjectives, nouns))
    today, heute = rng.choice([("", ""), ("today", "heute")])
    article, thing = nouns[noun].split()
    ending = "n" if article == "den" and adjective else ""
    sentences = [f"{name} {verb} the {adjective} {noun} {today}"]
    for german in verbs[verb]:
        sentences.append(
            f"{name} {german} {heute} {article} {adjectives[adjective]}{ending} {thing}"
        )
    source, *targets = (" ".join(sentence.split()) + end for sentence in sentences)
    return source, tuple(targets)


def review(rng, style):
    opinions = {
        "negative": ["awful", "cold", "rude", "bad"],
        "positive": ["great", "lovely", "friendly", "good"],
    }
    things = ["the soup", "the bread", "the steak", "the salad", "the food", "our waiter"]
    clauses = [
        f"{thing} {rng.choice(['was', 'is', 'was very'])} {rng.choice(opinions[style])}"
        for thing in rng.sample(things, rng.choice([1, 1, 2]))
    ]
    return f"{rng.choice(['', '', 'i think '])}{' and '.join(clauses)} {rng.choice('..!')}"


def write_inputs():
    rng, files = random.Random(0), {}
    splits = {"dev": slice(16), "test": slice(16, 24), "train": slice(24, 264)}
    pairs = list(dict.fromkeys(pair(rng) for _ in range(1000)))
    for split, rows in splits.items():
        files[f"pairs/{split}.en"] = [source for source, targets in pairs[rows] for _ in targets]
        files[f"pairs/{split}.de"] = [target for _, targets in pairs[rows] for target in targets]
    for style in ("negative", "positive"):
        reviews = list(dict.fromkeys(review(rng, style) for _ in range(1000)))
        files |= {f"reviews/{split}.{style}": reviews[rows] for split, rows in splits.items()}
    for name, lines in files.items():
        (INPUTS / name).parent.mkdir(parents=True, exist_ok=True)
        (INPUTS / name).write_text("".join(f"{line}\n" for line in lines))
    for name in tiny_pretrained.NAMES:
        tiny_pretrained.write_model(name, INPUTS / name, normalization="identity")


def train(command, watched):
    """Trains in `finished/`, and copies that to `stopped/` once `watched` saves in fine-tuning."""
    replace = os.replace

    def replace_and_copy(source, target, **options):
        replace(source, target, **options)
        is_checkpoint = Path(target).resolve() == (watched / "checkpoints/last.npz").resolve()
        if not is_checkpoint or Path("stopped").exists():
            return
        if logged(watched)[-1]["phase"] not in ("start", "pretrain", "anneal"):
            shutil.copytree("finished", "stopped")

    with mock.patch("os.replace", replace_and_copy):
        run_command(*command, "--run_dir=finished")


def generated(command):
    """What `generate` writes for `LINES`, by its flags."""
    Path("lines.txt").write_text("".join(f"{line}\n" for line in LINES[command[0]]))
    ways = ["--n_best=2"]
    if command[0] == "style_transfer":
        ways = [f"--n_best=2 --style={style}" for style in ("positive", "negative")]
    if "--preset=fluent" in command:
        ways.append("--scores --style=positive")
    outputs = {}
    for flags in ways:
        files = ["--run_dir=finished", "--input=lines.txt", "--output=output.txt", "--overwrite"]
        run_command("generate", *files, *flags.split())
        outputs[flags] = Path("output.txt").read_text("utf-8").splitlines()
    return outputs


def pack(archive):
    def without_extras(member):
        path = Path(member.name)
        is_spare = path.parts[0] == "finished" and path.name == "previous.npz"
        if is_spare or path.name in ("export", "tensorboard") or path.suffix == ".html":
            return None
        assert member.isdir() or os.fsencode(Path.cwd()) not in path.read_bytes(), path
        return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for form in ("stopped", "finished"):
            move_project(Path(form), Path.cwd(), PROJECT)
            tar.add(form, filter=without_extras)


def record(command, folder):
    """The working directory is a scratch copy of `INPUTS`."""
    part = "control" if "--control" in command else "."
    train(command, Path("finished", part))
    stop = logged(Path("stopped", part))[-1]["step"]
    expected_file = folder / "expected.json"
    earlier = json.loads(expected_file.read_text("utf-8")) if expected_file.exists() else {}
    expected = {
        "command": command,
        "stopped_in": part,
        "stopped_at": stop,
        "metrics": [row for row in logged(Path("finished", part)) if row["step"] > stop],
        "results": json.loads(Path("finished", part, "results.json").read_text()),
        "lines": LINES[command[0]],
        "generated": generated(command),
        "mended": earlier.get("mended", {}),
        "tied": earlier.get("tied", {}),
    }
    folder.mkdir(parents=True, exist_ok=True)
    pack(folder / "runs.tar.xz")
    expected_file.write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")


def shrink_first_presets():
    translation = importlib.import_module("tf_debleu.settings.translation")
    translation._SMALL |= FIRST_SIZES
    translation._SMALL_TRANSFORMER |= {"hidden_size": 16, "layers": 2}
    style = importlib.import_module("tf_debleu.settings.style")
    style._SMALL |= FIRST_SIZES | {"classifier_size": 8, "filters": 8}


def main(checkout, *names):
    importlib.import_module("tests.conftest")  # So that the tests round as the recording did.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    sys.path.insert(0, str(Path(checkout).resolve()))
    git = ["git", "-C", checkout, "rev-parse", "--short=7", "HEAD"]
    commit = subprocess.check_output(git, text=True).strip()
    commands = COMMANDS | ONLY_IN.get(commit, {})
    if commit == FIRST_RELEASE:
        commands = FIRST_COMMANDS
        shrink_first_presets()
    if not INPUTS.exists():
        write_inputs()
    for name in names or commands:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            shutil.copytree(INPUTS, scratch, dirs_exist_ok=True)
            record(commands[name].split(), RELEASES / commit / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
