"""Two real worker processes on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.commands import ROOT, command, refusal
from tf_debleu.runs.folder import RunFolder

FLAGS = ["--pretrain_steps=4", "--finetune_steps=40", "--masks=1:0", "--eval_every=10"]
FLAGS += ["--batch_tokens=60", "--finetune_batch_tokens=60", "--max_steps=40", "--dropout=0"]
FLAGS += ["--nofinetune_dropout", "--beam_size=1", "--vocabulary_size=100", "--nocontrol"]


@contextlib.contextmanager
def workers(run):
    with socket.socket() as first, socket.socket() as second, socket.socket() as spare:
        for free in (first, second, spare):
            free.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{free.getsockname()[1]}" for free in (first, second, spare)]
    # As schedulers write it: with an empty job, an evaluator, and indices as strings.
    cluster = {"worker": addresses[:2], "ps": [], "evaluator": addresses[2:]}
    arguments = [*FLAGS, "--strategy=multi_worker", f"--run_dir={run.path}"]
    with contextlib.ExitStack() as stack:
        processes = []
        for index in "01":
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            process = subprocess.Popen(
                [sys.executable, "-m", "trainers.translation", *arguments],
                cwd=ROOT,
                env=os.environ | {"TF_CONFIG": config, "CUDA_VISIBLE_DEVICES": ""},
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context((run.path.parent / f"{index}.log").open("w")),
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def training_log(run):
    return [m for m in run.metrics() if m.name.endswith("loss")]


@pytest.mark.slow
def test_a_job_whose_worker_is_killed_resumes_and_ends_as_one_process_does(tmp_path):
    run, alone = RunFolder(tmp_path / "shared"), RunFolder(tmp_path / "alone")
    with workers(run) as (chief, other):
        chiefs = {chief.pid}
        while chief.poll() is None and not any("debleu" in m.name for m in run.metrics()):
            time.sleep(0.05)
        other.kill()
        assert chief.wait(timeout=200) == 1
    assert "Another worker has stopped" in (tmp_path / "0.log").read_text().splitlines()[-1]
    assert not run.results_file.exists()

    with workers(run) as (chief, other):
        chiefs.add(chief.pid)
        assert [chief.wait(timeout=300), other.wait(timeout=60)] == [0, 0]
    command("translation", *FLAGS, f"--run_dir={alone.path}", "--noscore_test")

    # Equal losses show that the workers split each batch, and that DEBLEU pools their counts.
    found, expected = training_log(run), training_log(alone)
    assert [metric[:3] for metric in found] == [metric[:3] for metric in expected]
    np.testing.assert_allclose([m.value for m in found], [m.value for m in expected], rtol=5e-3)
    writers = {int(path.name.split(".")[-3]) for path in run.tensorboard_dir.iterdir()}
    assert writers == chiefs
    assert (run.export_dir / "saved_model.pb").exists()


@pytest.mark.parametrize("config", ["", "[]", '{"cluster": {"worker": []}, "task": {}}'])
def test_a_worker_without_its_place_in_a_cluster_is_refused(config, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    assert "TF_CONFIG" in refusal(
        "translation", "--strategy=multi_worker", cwd=tmp_path, process=True
    )
    assert not [*tmp_path.iterdir()]
