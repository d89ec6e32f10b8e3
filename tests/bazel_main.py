"""What each `py_test` of BUILD runs: pytest, on the file that it is given."""

import os
import sys

import pytest

if __name__ == "__main__":
    # Bazel sets this, and the tests' `python -m NAME` would then not look in its own folder.
    os.environ.pop("PYTHONSAFEPATH", None)
    sys.exit(pytest.main(["--numprocesses=0", "-m", "", "-p", "no:cacheprovider", *sys.argv[1:]]))
