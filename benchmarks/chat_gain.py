"""More supervised training, DEBLEU and GRPO on E2E, at equal time, from one supervised start.

    python benchmarks/chat_gain.py --data=E2E [--output=runs/chat_gain] [--minutes=20]

`--data` has train, valid and test as `.csv` or `.csv.xz`, with the columns `mr` and `ref`. The
model is SmolLM2-135M-Instruct with LoRA. Each method tries each learning rate for the same training
time, which on a CPU is the process's own. All use a constant rate and averaged weights, and are
scored on dev at the same times. Each method's best is then scored on test. Decoding is greedy, and
every reference counts. So small a model leaves a GPU mostly idle, and `--at_once` trials can share
it. `--frozen_layers` of the lowest keep the start's weights, which makes a step on a CPU cheaper.

Run it again after an interruption: it repeats only the trial that was under way. It writes
`results.md`, and `outputs.md` with fifty outputs of each method to read.
"""

import argparse
import functools
import json
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import datasets
import pandas
import peft
import torch
import transformers as hf
import trl
from _e2e_facts import facts_said

from tf_debleu.hf import DEBLEUTrainer, bleu_reward
from tf_debleu.hf.averaging import WeightAverage
from tf_debleu.hf.rows import RowEncoder
from tf_debleu.metrics.scores import Scorer
from tf_debleu.metrics.significance import BleuCounter

METHODS = ("supervised", "debleu", "grpo")
ON_GPU = torch.cuda.is_available()
CLOCK = time.perf_counter if ON_GPU else time.process_time
MOST_TOKENS, SAMPLES = 80, 8  # Of an output; and of GRPO, for each prompt.
DECODED = 1000 if ON_GPU else 32  # inputs at a time
Split = dict[str, list[str]]  # Each input's references.


def read_split(folder: Path, name: str, most: int | None) -> Split:
    (path,) = folder.glob(f"{name}.csv*")
    groups = pandas.read_csv(path).groupby("mr")["ref"].agg(list).to_dict()
    return dict(random.Random(0).sample(sorted(groups.items()), len(groups))[:most])


def prompt_of(facts: str) -> list[dict[str, str]]:
    # The template's own system prompt is longer, and would cost every method time.
    return [{"role": "system", "content": "Describe it."}, {"role": "user", "content": facts}]


def scores_of(outputs: list[str], split: Split) -> dict[str, float]:
    said = [x for pair in zip(split, outputs, strict=True) for x in facts_said(*pair)]
    scores = Scorer("13a").translation(outputs, list(split.values()))
    return scores | {"facts": 100 * statistics.fmean(said)}


class Comparison:
    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags, self.folder = flags, flags.output
        self.tokenizer = hf.AutoTokenizer.from_pretrained(flags.model, padding_side="left")
        self.train = read_split(flags.data, "train", flags.train_inputs)
        self.dev = read_split(flags.data, "valid", flags.dev_inputs)
        self.test = read_split(flags.data, "test", flags.test_inputs)

    def stage(self, name: str, work) -> dict:
        """The result of `work(folder)`, which is stored, and done only once."""
        path = self.folder / name / "result.json"
        if not path.exists():
            print(f"Working on {name}", flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(json.dumps(work(path.parent)))
            path.with_suffix(".part").replace(path)
        return json.loads(path.read_text())

    def load(self, adapter: Path | None) -> peft.PeftModel:
        hf.set_seed(self.flags.seed)
        dtype = torch.bfloat16 if self.flags.bf16 else torch.float32  # LoRA's stay in float32.
        model = hf.AutoModelForCausalLM.from_pretrained(self.flags.model, dtype=dtype)
        if adapter:
            model = peft.PeftModel.from_pretrained(model, adapter, is_trainable=True)
            for layer in model.get_decoder().layers[: self.flags.frozen_layers]:
                for module in layer.requires_grad_(False).modules():
                    if isinstance(module, peft.tuners.lora.LoraLayer):
                        module.merge()
        else:
            lora = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear"}
            model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **lora))
        return model.to("cuda" if ON_GPU else "cpu")

    def decode(self, model: peft.PeftModel, split: Split) -> list[str]:
        inputs, outputs, was_training = sorted(split, key=len), [], model.training
        model.eval()
        for start in range(0, len(inputs), DECODED):
            batch = self.tokenizer.apply_chat_template(
                list(map(prompt_of, inputs[start : start + DECODED])),
                add_generation_prompt=True,
                padding=True,
                return_tensors="pt",
            ).to(model.device)
            ids = model.generate(
                **batch, max_new_tokens=MOST_TOKENS, do_sample=False, use_cache=True
            )
            outputs += self.tokenizer.batch_decode(ids[:, batch["input_ids"].shape[1] :], True)
        model.train(was_training)
        by_input = dict(zip(inputs, outputs, strict=True))
        return [by_input[facts].strip() for facts in split]

    def tokenised(self, model: peft.PeftModel) -> list[dict[str, list[int]]]:
        """A row for each reference, made now so that the timed steps do not tokenise."""
        encode = RowEncoder.of(model, self.tokenizer)
        return [
            encode({"prompt": prompt_of(x), "completion": [{"role": "assistant", "content": y}]})
            for x, references in self.train.items()
            for y in references
        ]

    def trainer(self, method: str, model: peft.PeftModel, folder: Path, **changes) -> hf.Trainer:
        settings = {"per_device_train_batch_size": self.flags.batch_size, "bf16": self.flags.bf16}
        settings |= {"use_cpu": not ON_GPU, "activation_checkpointing": False, "disable_tqdm": True}
        settings |= {
            "output_dir": str(folder),
            "save_strategy": "no",
            "logging_steps": 50,
        } | changes
        shared = {"model": model, "processing_class": self.tokenizer}
        if method == "grpo":
            rows = [{"prompt": prompt_of(x), "references": y} for x, y in self.train.items()]
            config = trl.GRPOConfig(
                num_generations=SAMPLES, max_completion_length=MOST_TOKENS, **settings
            )
            dataset = datasets.Dataset.from_list(rows)
            return trl.GRPOTrainer(
                reward_funcs=bleu_reward, args=config, train_dataset=dataset, **shared
            )
        ours = {"average_weights": False, "decode_rows": 0}  # `Checks` does both, for every method.
        if method == "supervised":  # On a CPU, TRL's trainer is slower: it scores the prompts too.
            ours |= {"weights": [0], "cross_entropy_weight": 1, "max_references": 1}
        else:
            ours |= self.flags.debleu
        arguments = hf.TrainingArguments(**settings)
        return DEBLEUTrainer(args=arguments, train_dataset=self.tokenised(model), **shared, **ours)

    def start(self, folder: Path) -> dict:
        model, flags = self.load(None), self.flags
        settings = {"max_steps": flags.start_steps, "learning_rate": 5e-4, "seed": flags.seed}
        settings |= {"save_strategy": "steps", "save_steps": 100, "save_total_limit": 2}
        trainer = self.trainer("supervised", model, folder, warmup_steps=0.05, **settings)
        whole = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json")]
        trainer.train(str(max(whole, key=lambda path: path.stat().st_mtime)) if whole else None)
        model.save_pretrained(folder / "best")
        return {"seconds": 0, "steps": 0} | scores_of(self.decode(model, self.dev), self.dev)

    def trial(self, method: str, rate: float, folder: Path) -> dict:
        model, checks = self.load(self.folder / "start/best"), Checks(self, folder)
        settings = {"max_steps": 10**6, "learning_rate": rate, "seed": self.flags.seed + 1}
        settings |= {"lr_scheduler_type": "constant_with_warmup", "warmup_steps": 5}
        trainer = self.trainer(method, model, folder, **settings)
        trainer.add_callback(checks)
        trainer.train()
        return {"checks": checks.scores}

    def checks(self, method: str, rate: float) -> tuple[str, list[dict]]:
        name = f"{method}_{rate:g}"
        return name, self.stage(name, functools.partial(self.trial, method, rate))["checks"]

    def tested(self, name: str) -> list[str]:
        def decode(_: Path) -> dict:
            return {"outputs": self.decode(self.load(self.folder / name / "best"), self.test)}

        return self.stage(f"{name}/test", decode)["outputs"]


class Checks(WeightAverage):
    """Scores the averaged weights on dev at even times, keeps the best, and ends the trial."""

    def __init__(self, comparison: Comparison, folder: Path) -> None:
        super().__init__(enabled=True)
        self.comparison, self.folder, self.scores, self.seconds = comparison, folder, [], 0.0

    def on_train_begin(self, *arguments, **others) -> None:
        super().on_train_begin(*arguments, **others)
        self.since = CLOCK()

    def on_step_end(self, args, state, control, *, model, **_) -> None:
        super().on_step_end(args, state)
        if ON_GPU:
            torch.cuda.synchronize()
        self.seconds += CLOCK() - self.since
        flags, dev = self.comparison.flags, self.comparison.dev
        if self.seconds >= 60 * flags.minutes * (len(self.scores) + 1) / flags.checks:
            with self.in_place():
                scores = scores_of(self.comparison.decode(model, dev), dev)
                if all(scores["bleu"] > earlier["bleu"] for earlier in self.scores):
                    model.save_pretrained(self.folder / "best")
            self.scores.append({"seconds": self.seconds, "steps": state.global_step} | scores)
            control.should_training_stop = self.seconds >= 60 * flags.minutes
        self.since = CLOCK()


def report(comparison: Comparison, start: dict, trials: dict[str, dict[str, list]]) -> None:
    """Each method is reported at its best on dev, even if that is below the start."""
    test, checks = comparison.test, {"start": [("start", start)]}
    for method, tries in trials.items():
        checks[method] = [(name, check) for name, found in tries.items() for check in found]
    chosen = {method: max(x, key=lambda pair: pair[1]["bleu"]) for method, x in checks.items()}
    outputs = {method: comparison.tested(name) for method, (name, _) in chosen.items()}
    counter, to_reach = BleuCounter(list(test.values()), "13a"), chosen["grpo"][1]["bleu"]
    columns = (
        "chosen | steps | dev BLEU | test BLEU | over supervised (95%) | chrF | length | facts"
    )
    lines = [f"| | {columns} | seconds to GRPO's best dev BLEU |", "|---" * 10 + "|"]
    for method, (name, dev) in chosen.items():
        scores = scores_of(outputs[method], test)
        gain = counter.gain([outputs[method]], [outputs["supervised"]])
        reached = [check["seconds"] for _, check in checks[method] if check["bleu"] >= to_reach]
        lines.append(
            f"| {method} | {name} | {dev['steps']} | {dev['bleu']:.2f} | {scores['bleu']:.2f} "
            f"| {gain.gain:+.2f} ({gain.low:+.2f} to {gain.high:+.2f}) | {scores['chrf']:.2f} "
            f"| {scores['length_ratio']:.2f} | {scores['facts']:.1f}% "
            f"| {f'{min(reached):.0f}' if reached else 'never'} |"
        )
    said = [x for facts, texts in test.items() for text in texts for x in facts_said(facts, text)]
    lines.append(
        f"\nThe patterns find {statistics.fmean(said):.1%} of the facts in the references."
    )
    (comparison.folder / "results.md").write_text("\n".join(lines) + "\n", "utf-8")
    print(*lines, sep="\n")
    samples = [
        f"{facts}\n\n" + "".join(f"- {method}: {x[row]!r}\n" for method, x in outputs.items())
        for row, facts in enumerate(list(test)[:50])
    ]
    (comparison.folder / "outputs.md").write_text("\n".join(samples), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=Path("runs/chat_gain"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--minutes", type=float, default=20, help="of training, for each trial")
    parser.add_argument("--rates", type=float, nargs="+", default=[3e-5, 1e-4, 3e-4])
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--debleu", type=json.loads, default={}, help="its keywords, as JSON")
    counts = {"at_once": 1, "start_steps": 1000, "checks": 6, "batch_size": 16, "seed": 0}
    counts |= {"train_inputs": None, "dev_inputs": 300, "test_inputs": None, "frozen_layers": 0}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    if flags.batch_size % SAMPLES:
        parser.error(f"--batch_size must be a multiple of GRPO's {SAMPLES} samples.")

    comparison = Comparison(flags)
    free = ("data", "output", "rates", *([] if ON_GPU else ["at_once"]))  # Sharing slows a trial.
    settings = {name: value for name, value in vars(flags).items() if name not in free}
    if (stored := comparison.stage("settings", lambda _: settings)) != settings:
        parser.error(f"{flags.output} was begun with {stored}. Give those, or another --output.")
    start, trials = comparison.stage("start", comparison.start), {m: {} for m in METHODS}
    tries = [(method, rate) for rate in flags.rates for method in METHODS]
    with ProcessPoolExecutor(flags.at_once, multiprocessing.get_context("spawn")) as pool:
        found = pool.map(comparison.checks, *zip(*tries, strict=True))
        for (method, _), (name, checks) in zip(tries, found, strict=True):
            trials[method][name] = checks
    report(comparison, start, trials)


if __name__ == "__main__":
    main()
