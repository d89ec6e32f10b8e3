"""The trainers among a user's own code, flags that do nothing, and a machine's limits."""

import contextlib
import os
import types

import pytest
import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

from tests.commands import python
from tests.formats.copies import copy_of
from tf_debleu.api import resolving
from tf_debleu.api.environment import import_tensorflow
from tf_debleu.api.stored_run import Search, StoredRun
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.failures import explained_failures
from tf_debleu.training import distribute


@pytest.mark.parametrize("is_package", [False, True])
def test_a_users_own_trainers_folder_imports_and_our_commands_still_run(is_package, tmp_path):
    (tmp_path / "trainers").mkdir()
    for name in ["mine", "compare", *["__init__"] * is_package]:
        (tmp_path / f"trainers/{name}.py").write_text("OWNER = 'user'")
    script = "from trainers import mine, compare; print(mine.OWNER, compare.OWNER)"
    assert python("-c", script, cwd=tmp_path).stdout == "user user\n"
    ours = ["tf_debleu", "generate"] if is_package else ["trainers.generate"]
    assert "--n_best" in python("-m", *ours, "--help", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("trainer", "start", "given", "named"),
    [
        (
            "style_transfer",
            "v2/style",
            {"pretrain_steps": 5, "finetune_steps": 5},
            "--pretrain_steps",
        ),
        ("translation", "v2/lstm", {"learning_rate": 0.1}, "--learning_rate"),
        ("translation", "v2/lstm", {"objective": "ce", "finetune_steps": 5}, None),
        ("translation", None, {"objective": "ce", "finetune_steps": 5}, "--finetune_steps"),
        ("style_transfer", None, {"lambda_c": 0, "lambda_d": 0, "masks": "1:0"}, "--masks"),
        ("style_transfer", None, {"pretrain_steps": 5, "finetune_steps": 5}, None),
        ("style_transfer", None, {"lambda_d": 0, "debleu_on": "transfer"}, "--debleu_on"),
        ("style_transfer", None, {"rounds": 2}, "--rounds"),
        ("translation", None, {"model": "transformer", "attention": "luong"}, "--attention"),
        ("style_transfer", None, {"text_column": "review"}, "--text_column"),
        ("translation", None, {"objective": "ce", "samples": 3}, "--samples"),
        ("translation", None, {"objective": "lcs", "samples": 3, "top_k": 4}, "--samples"),
        ("translation", None, {"objective": "mrt", "samples": 3, "top_k": 4}, "--top_k"),
    ],
)
def test_a_flag_that_can_do_nothing_gets_one_notice(trainer, start, given, named, tmp_path):
    notices, parent = [], start and copy_of(start, tmp_path)
    given = given | ({"init_from": str(parent.path)} if parent else {})
    settings, _ = resolving.new_settings(trainer, given, parent and RunConfig.read(parent))
    resolving.report_unused_flags(settings, given, notices.append)
    assert [notice.split("no use for ")[1] for notice in notices] == [f"{named}."] * bool(named)


def test_running_out_of_memory_gets_advice(tmp_path):
    for allocate in (lambda: tf.fill([2**25, 2**25], 1.0), lambda: bytearray(2**60)):
        advice = pytest.raises(InputError, match=r"ran out of memory.*--accumulate")
        with advice, explained_failures(RunFolder(tmp_path), "auto"):
            allocate()


def test_so_does_running_out_of_it_while_decoding(tmp_path):
    run = StoredRun(copy_of("v2/lstm", tmp_path).path)
    run.generator = types.SimpleNamespace(
        searching_with=lambda *_: contextlib.nullcontext(), n_best=lambda *_: bytearray(2**60)
    )
    with pytest.raises(InputError, match=r"ran out of memory.*lower --beam_size"):
        run.n_best(["a line"], Search(5, 0, 1.0))


def test_a_lack_of_something_else_is_not_called_one_of_memory(tmp_path):
    error = tf.errors.ResourceExhaustedError(None, None, "events.out; Too many open files")
    with pytest.raises(type(error)), explained_failures(RunFolder(tmp_path), "auto"):
        raise error


def test_deterministic_ops_are_on_only_inside():
    with distribute.deterministic_ops(False):
        assert not is_op_determinism_enabled()
    with distribute.deterministic_ops(True):
        with distribute.deterministic_ops(True):
            pass
        assert is_op_determinism_enabled()
    assert not is_op_determinism_enabled()


@pytest.mark.parametrize(("before", "after"), [(None, "true"), ("false", "false")])
def test_gpu_memory_grows_unless_the_user_says_otherwise(before, after, monkeypatch):
    name = "TF_FORCE_GPU_ALLOW_GROWTH"
    monkeypatch.setenv(name, before) if before else monkeypatch.delenv(name, raising=False)
    import_tensorflow()
    assert os.environ[name] == after


def test_the_gpu_in_use_is_named_and_one_that_is_not_found_is_pointed_out(monkeypatch):
    workers, gpus = distribute.Workers("single"), []
    for name in ("get_visible_devices", "list_physical_devices"):
        monkeypatch.setattr(tf.config, name, lambda _: gpus)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda _: {"device_name": "X"}
    )
    monkeypatch.setattr(distribute.shutil, "which", lambda name: name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert workers.describe() == "Training on the CPU."
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert "finds no GPU" in workers.describe()
    gpus += [tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in range(2)]
    assert workers.describe() == "Training on GPU:0 (X)."
