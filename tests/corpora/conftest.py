import pytest

from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.parallel import load_segments
from tf_debleu.errors import InputError


@pytest.fixture
def write(tmp_path):
    """Writes {name: bytes, text or lines} into one folder and returns that folder's path."""

    def write_files(files):
        for name, content in files.items():
            if isinstance(content, list):
                content = "".join(f"{line}\n" for line in content)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path)

    return write_files


@pytest.fixture
def refusal():
    """Calls a function that must refuse its input in one line, and returns that line."""

    def call(function, *args, **kwargs):
        with pytest.raises(InputError) as caught:
            function(*args, **kwargs)
        assert len(str(caught.value).splitlines()) == 1
        return str(caught.value)

    return call


@pytest.fixture
def pairs_in():
    """Each distinct source of some data with its references, as `evaluate` reads them."""

    def read(data, source=None, target=None, split=None):
        _, segments = load_segments(str(data), source, target, split, Reader(None, print))
        return [(text, *pool) for text, pool in zip(*segments[:2], strict=True)]

    return read
