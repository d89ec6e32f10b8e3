# One library for each layer, lowest first. tests/test_layout.py keeps `deps` equal to the imports.
# Third-party packages come from the active Python environment: pip install ".[dev]"

load("@rules_python//python:defs.bzl", "py_binary", "py_library")

py_library(
    name = "base",
    srcs = [
        "tf_debleu/__init__.py",
        "tf_debleu/errors.py",
        "tf_debleu/run_folder.py",
        "tf_debleu/stored_arrays.py",
    ],
)

py_library(
    name = "contracts",
    srcs = ["tf_debleu/contracts.py"],
)

py_library(
    name = "corpora",
    srcs = glob(["tf_debleu/corpora/*.py"]),
    deps = [":base"],
)

py_library(
    name = "settings",
    srcs = glob(["tf_debleu/settings/*.py"]),
    deps = [":base"],
)

py_library(
    name = "reports",
    srcs = glob(["tf_debleu/reports/*.py"]),
    data = glob(["tf_debleu/reports/*.html"]),
    deps = [
        ":base",
        ":settings",
    ],
)

py_library(
    name = "text",
    srcs = glob(["tf_debleu/text/*.py"]),
    deps = [":contracts"],
)

py_library(
    name = "losses",
    srcs = glob(["tf_debleu/losses/*.py"]),
    deps = [":base"],
)

py_library(
    name = "layers",
    srcs = glob(["tf_debleu/layers/*.py"]),
)

py_library(
    name = "decoding",
    srcs = glob(["tf_debleu/decoding/*.py"]),
    deps = [":contracts"],
)

py_library(
    name = "data",
    srcs = glob(["tf_debleu/data/*.py"]),
    deps = [":contracts"],
)

py_library(
    name = "models",
    srcs = glob(["tf_debleu/models/*.py"]),
    deps = [
        ":contracts",
        ":layers",
        ":settings",
    ],
)

py_library(
    name = "metrics",
    srcs = glob(["tf_debleu/metrics/*.py"]),
    deps = [
        ":base",
        ":contracts",
        ":losses",
    ],
)

py_library(
    name = "objectives",
    srcs = glob(["tf_debleu/objectives/*.py"]),
    deps = [
        ":contracts",
        ":data",
        ":decoding",
        ":losses",
        ":metrics",
        ":models",
        ":settings",
    ],
)

py_library(
    name = "inference",
    srcs = glob(["tf_debleu/inference/*.py"]),
    deps = [
        ":base",
        ":contracts",
        ":data",
        ":decoding",
        ":models",
        ":settings",
        ":text",
    ],
)

py_library(
    name = "training",
    srcs = glob(["tf_debleu/training/*.py"]),
    deps = [
        ":base",
        ":contracts",
        ":data",
        ":decoding",
        ":layers",
        ":objectives",
        ":settings",
    ],
)

py_library(
    name = "tasks",
    srcs = glob(["tf_debleu/tasks/*.py"]),
    deps = [
        ":base",
        ":contracts",
        ":corpora",
        ":data",
        ":decoding",
        ":inference",
        ":losses",
        ":metrics",
        ":objectives",
        ":reports",
        ":settings",
        ":text",
        ":training",
    ],
)

py_library(
    name = "trainers",
    srcs = glob(["trainers/*.py"]),
    deps = [
        ":base",
        ":corpora",
        ":inference",
        ":reports",
        ":settings",
        ":tasks",
    ],
)

[py_binary(
    name = command,
    srcs = ["trainers/%s.py" % command],
    deps = [":trainers"],
) for command in [
    "compare",
    "generate",
    "perturbation",
    "style_transfer",
    "translation",
]]
