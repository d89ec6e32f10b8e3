import hashlib
import http.server
import io
import tarfile
import threading
import types

import pooch
import pytest

from tf_debleu.corpora import downloads, load_labelled, load_parallel

CONTENT = b"hello\nworld\n"
BLOB_ID = "94954abda49de8615a048f8d2e64b5de848e27a1"  # From `git hash-object`.


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves the data sets' paths on loopback; `broken` maps a file name to its next answers."""
    state = types.SimpleNamespace(asked=[], broken={}, cache=tmp_path / "cache")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            answer = (state.broken.get(self.path.rpartition("/")[2]) or [CONTENT]).pop(0)
            if answer is None:  # The connection drops.
                return
            self.send_response(503 if answer == b"busy" else 200)
            self.send_header("Content-Length", max(len(CONTENT), len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    for name, folders in downloads._FILES.items():
        files = {folder: dict.fromkeys(names, BLOB_ID) for folder, names in folders.items()}
        monkeypatch.setitem(downloads._FILES, name, files)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as state.http:
        threading.Thread(target=state.http.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(downloads, "_SERVER", f"http://127.0.0.1:{state.http.server_port}")
        monkeypatch.setattr(pooch.core, "time", types.SimpleNamespace(sleep=lambda _: None))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TF_DEBLEU_CACHE", str(state.cache))
        yield state
        state.http.shutdown()


def test_yelp_downloads_once_with_a_bar_and_four_references(server, capsys):
    corpus = load_labelled("yelp")
    assert corpus.aliases == {"negative": "0", "positive": "1"}
    assert corpus.references["1"] == [["hello", "world"]] * 4
    assert "100%" in capsys.readouterr().err
    assert load_labelled("yelp") == corpus
    assert len(server.asked) == 14
    assert server.asked[0] == (
        "/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4"
        "/data/yelp/sentiment.train.0"
    )


@pytest.mark.parametrize(
    ("name", "given", "languages"),
    [
        ("iwslt14", (None, None), ("de", "en")),
        ("iwslt14", ("en", None), ("en", "de")),
        ("multi30k", ("en", "fr"), ("en", "fr")),
    ],
)
def test_parallel_data_sets_have_all_their_splits(name, given, languages, server):
    corpus = load_parallel(name, *given)
    assert (corpus.source, corpus.target) == languages
    assert corpus.train == corpus.dev == corpus.test == (["hello", "world"], ["hello", "world"])


def test_a_download_is_as_readable_as_any_other_new_file(server, tmp_path):
    load_labelled("yelp")
    (tmp_path / "new").touch()
    modes = {path.stat().st_mode for path in (server.cache / "yelp").iterdir()}
    assert modes == {(tmp_path / "new").stat().st_mode}


@pytest.mark.parametrize(
    ("content", "cause"), [(CONTENT[:5], "Connection broken"), (CONTENT.upper(), "wrong checksum")]
)
def test_a_broken_download_leaves_nothing_and_the_next_carries_on(content, cause, server, refusal):
    server.broken["sentiment.train.1"] = [content] * 4
    assert cause in refusal(load_labelled, "yelp")
    assert [path.name for path in (server.cache / "yelp").iterdir()] == ["sentiment.train.0"]
    load_labelled("yelp")
    assert len(server.asked) == 14 + 4


def test_a_download_that_breaks_is_tried_again(server):
    server.broken["train.de-en.en"] = [CONTENT[:5], None, b"busy"]
    assert load_parallel("iwslt14", None, None).train.targets == ["hello", "world"]
    assert len(server.asked) == 6 + 3


def test_offline_says_which_files_to_put_where(server, refusal, monkeypatch, tmp_path):
    server.http.shutdown()
    server.http.server_close()
    monkeypatch.delenv("TF_DEBLEU_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = tmp_path / "tf-debleu" / "multi30k"
    message = refusal(load_parallel, "multi30k", None, None)
    assert f"in {folder} " in message and "/multi30k/dataset/a3d2e0d" in message
    for name in message.rpartition("): ")[2].partition(" from ")[0].split(", "):
        (folder / name).write_text("by hand\n")
    assert load_parallel("multi30k", None, None).test.sources == ["by hand"]


def archive(stem):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in (f"{stem}.en", f"{stem}.vi"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            tar.addfile(member, io.BytesIO(name.encode()))
    return packed.getvalue()


def test_iwslt15_is_unpacked_into_its_splits_and_never_in_part(server, refusal):
    (blob_ids,) = downloads._FILES["iwslt15"].values()
    stems = ("train", "tst2012", "tst2013")
    for name, content in zip(list(blob_ids), map(archive, stems), strict=True):
        blob_ids[name] = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        server.broken[name] = [content]
    by_hand = server.cache / "iwslt15" / "test-2013-en-vi.tgz"
    by_hand.parent.mkdir(parents=True)
    by_hand.write_bytes(archive("tst2013")[:60])
    assert "Cannot unpack the archives" in refusal(load_parallel, "iwslt15", None, None)

    by_hand.unlink()
    corpus = load_parallel("iwslt15", None, None)
    expected = [([f"{stem}.en"], [f"{stem}.vi"]) for stem in stems]
    assert [corpus.train, corpus.dev, corpus.test] == expected
    assert load_parallel("iwslt15", "vi", None).test == expected[2][::-1]
    assert len(server.asked) == 3
