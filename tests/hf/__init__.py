import pytest

pytest.importorskip("trl", reason="needs the hf extra, which CI's second environment has")
