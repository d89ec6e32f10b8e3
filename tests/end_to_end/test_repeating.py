"""A run's folder on a shared disk, and its command given again."""

import errno
import fcntl
import gc
import os
import stat

import pytest
import tensorflow as tf

import tf_debleu
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import replacing, updating, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.vocabularies import read_vocabularies, vocabulary_hash
from tf_debleu.tasks.style_vae.settings import VAESettings

PAIRS = {"de": [f"das ist {n} ." for n in range(30)], "en": [f"that is {n} ." for n in range(30)]}
TINY = {"embedding_size": 8, "encoder_size": 4, "hidden_size": 8, "beam_size": 1, "max_steps": 2}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def live_graphs():
    gc.collect()
    return sum(type(x).__name__.endswith("FuncGraph") for x in gc.get_objects())


def test_a_finished_command_given_again_loses_nothing(tmp_path, capsys):
    def train(**more):
        data, options = dict.fromkeys(["train", "dev", "test"], PAIRS), TINY | more
        return tf_debleu.train("translation", data, run_dir=tmp_path, objective="ce", **options)

    graphs_before = live_graphs()
    scores, run = train(deterministic=True).results["test"], RunFolder(tmp_path)
    assert live_graphs() < graphs_before + 20  # Its train steps alone are over forty.
    assert "Training on " in capsys.readouterr().out
    config = RunConfig.read(run)
    hashes = {name: vocabulary_hash(x) for name, x in read_vocabularies(run, config).items()}
    assert hashes and config.vocabulary_hashes == hashes
    theirs = ["export/assets.extra/warmup", "export/1/saved_model.pb", "export/variables/notes"]
    theirs += ["outputs/mine.txt", "checkpoints/mine.npz", "README.md"]
    for name in theirs:
        write_lines(tmp_path / name, [name])
    run.weights_file.chmod(0o600)
    (run.export_dir / "saved_model.pb").unlink()

    assert train(score_test=False, strategy="single").results["test"] == scores

    assert [(tmp_path / name).read_text() for name in theirs] == [f"{name}\n" for name in theirs]
    assert stat.S_IMODE(run.weights_file.stat().st_mode) == 0o600
    assert tf.saved_model.contains_saved_model(run.export_dir)
    assert not [*tmp_path.rglob("*.partial")]


def test_a_linked_folder_is_updated_in_place_and_a_failure_leaves_it_alone(tmp_path):
    served, link = tmp_path / "served", tmp_path / "export"
    for name in ("old.txt", "deep/both.txt"):
        write_lines(served / name, ["old"])
    link.symlink_to(served)
    with pytest.raises(ZeroDivisionError), updating(link) as new:
        write_lines(new / "old.txt", ["half"])
        raise ZeroDivisionError
    with updating(link) as new:
        write_lines(new / "deep/both.txt", ["new"])
    found = {str(path): data for path, data in files(served).items()}
    assert found == {"old.txt": b"old\n", "deep/both.txt": b"new\n"}
    assert link.is_symlink() and set(tmp_path.iterdir()) == {served, link}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_has_its_mode_before_it_has_any_content(mode, tmp_path):
    path = tmp_path / "out.txt"
    path.touch()
    path.chmod(mode)
    with replacing(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_the_lock_holds_under_the_rule_of_nfs(tmp_path, monkeypatch):
    def as_on_nfs(file, operation, flock=fcntl.flock):
        if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    arguments = (RunFolder(tmp_path), VAESettings.resolve(), True, pytest.fail)
    for _ in range(2):  # The first lock is let go, and its file is not taken for the user's.
        refused = pytest.raises(tf_debleu.InputError, match="Another process")
        with claim_run(*arguments), refused, claim_run(*arguments):
            pass


def test_a_disk_without_locks_gets_a_notice(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    notices = []
    with claim_run(RunFolder(tmp_path), VAESettings.resolve(), True, notices.append):
        assert "cannot be locked" in notices[0]
