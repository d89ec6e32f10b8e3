# One library for each folder, lowest layer first. tests/test_layout.py keeps `deps` equal to the
# imports. Third-party packages come from the active Python environment: see docs/architecture.md.

load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

py_library(
    name = "base",
    srcs = glob(
        ["tf_debleu/*.py"],
        exclude = ["tf_debleu/__main__.py"],
    ),
)

py_library(
    name = "tensors",
    srcs = glob(["tf_debleu/tensors/*.py"]),
)

py_library(
    name = "corpora",
    srcs = glob(["tf_debleu/corpora/*.py"]),
    deps = [
        ":base",
        ":config",
        ":text",
    ],
)

py_library(
    name = "config",
    srcs = glob(["tf_debleu/config/*.py"]),
    deps = [":base"],
)

py_library(
    name = "runs",
    srcs = glob(["tf_debleu/runs/*.py"]),
    deps = [
        ":base",
        ":config",
    ],
)

py_library(
    name = "reports",
    srcs = glob(["tf_debleu/reports/*.py"]),
    data = glob(["tf_debleu/reports/*.html"]),
    deps = [
        ":base",
        ":config",
        ":metrics",
        ":runs",
    ],
)

py_library(
    name = "text",
    srcs = glob(["tf_debleu/text/*.py"]),
    deps = [
        ":config",
        ":runs",
        ":tensors",
    ],
)

py_library(
    name = "losses",
    srcs = glob(["tf_debleu/losses/**/*.py"]),
    deps = [
        ":base",
        ":config",
        ":tensors",
    ],
)

py_library(
    name = "layers",
    srcs = glob(["tf_debleu/layers/*.py"]),
    deps = [":tensors"],
)

py_library(
    name = "decoding",
    srcs = glob(["tf_debleu/decoding/*.py"]),
    deps = [
        ":layers",
        ":losses",
        ":tensors",
        ":text",
    ],
)

py_library(
    name = "data",
    srcs = glob(["tf_debleu/data/*.py"]),
    deps = [
        ":decoding",
        ":tensors",
        ":text",
    ],
)

py_library(
    name = "models",
    srcs = glob(["tf_debleu/models/*.py"]),
    deps = [
        ":base",
        ":decoding",
        ":layers",
        ":runs",
        ":tensors",
        ":text",
    ],
)

py_library(
    name = "metrics",
    srcs = glob(["tf_debleu/metrics/*.py"]),
    deps = [
        ":base",
        ":losses",
    ],
)

py_library(
    name = "objectives",
    srcs = glob(["tf_debleu/objectives/*.py"]),
    deps = [
        ":base",
        ":config",
        ":decoding",
        ":losses",
        ":tensors",
        ":text",
    ],
)

py_library(
    name = "inference",
    srcs = glob(["tf_debleu/inference/*.py"]),
    deps = [
        ":base",
        ":decoding",
        ":models",
        ":runs",
        ":text",
    ],
)

py_library(
    name = "training",
    srcs = glob(["tf_debleu/training/*.py"]),
    deps = [
        ":base",
        ":config",
        ":data",
        ":decoding",
        ":objectives",
        ":reports",
        ":runs",
    ],
)

py_library(
    name = "hf",
    srcs = glob(["tf_debleu/hf/*.py"]),
    deps = [
        ":base",
        ":metrics",
    ],
)

py_library(
    name = "tuners",
    srcs = glob(["tf_debleu/tuners/*.py"]),
    deps = [
        ":base",
        ":config",
        ":decoding",
        ":layers",
        ":losses",
        ":models",
        ":objectives",
        ":tensors",
    ],
)

# The public names, which tf_debleu/__init__.py imports on first use.
py_library(
    name = "tf_debleu",
    visibility = ["//visibility:public"],
    deps = [
        ":api",
        ":base",
        ":losses",
        ":metrics",
        ":training",
        ":tuners",
    ],
)

py_library(
    name = "tasks",
    srcs = glob(["tf_debleu/tasks/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":inference",
        ":metrics",
        ":models",
        ":reports",
        ":runs",
        ":training",
    ],
)

py_library(
    name = "tasks/translation",
    srcs = glob(["tf_debleu/tasks/translation/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":inference",
        ":layers",
        ":losses",
        ":metrics",
        ":models",
        ":objectives",
        ":runs",
        ":tasks",
        ":tensors",
        ":text",
        ":training",
    ],
)

py_library(
    name = "tasks/style",
    srcs = glob(["tf_debleu/tasks/style/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":inference",
        ":layers",
        ":metrics",
        ":models",
        ":runs",
        ":tasks",
        ":text",
        ":training",
    ],
)

py_library(
    name = "tasks/style_vae",
    srcs = glob(["tf_debleu/tasks/style_vae/*.py"]),
    deps = [
        ":base",
        ":config",
        ":data",
        ":decoding",
        ":inference",
        ":layers",
        ":losses",
        ":metrics",
        ":models",
        ":objectives",
        ":runs",
        ":tasks/style",
        ":tensors",
        ":text",
        ":training",
    ],
)

py_library(
    name = "tasks/fluent",
    srcs = glob(["tf_debleu/tasks/fluent/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":inference",
        ":models",
        ":objectives",
        ":runs",
        ":tasks",
        ":tasks/style",
        ":tensors",
        ":text",
        ":training",
    ],
)

py_library(
    name = "export",
    srcs = glob(["tf_debleu/export/*.py"]),
    deps = [
        ":models",
        ":runs",
    ],
)

py_library(
    name = "api",
    srcs = glob(["tf_debleu/api/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":export",
        ":inference",
        ":metrics",
        ":reports",
        ":runs",
        ":tasks",
        ":tasks/fluent",
        ":tasks/style",
        ":tasks/translation",
        ":text",
    ],
)

py_library(
    name = "commands",
    srcs = ["tf_debleu/__main__.py"] + glob(["tf_debleu/commands/*.py"]),
    deps = [
        ":api",
        ":base",
        ":config",
        ":corpora",
        ":reports",
        ":runs",
        ":tasks/style_vae",
    ],
)

py_library(
    name = "trainers",
    srcs = glob(["trainers/*.py"]),
    deps = [":commands"],
)

py_library(
    name = "examples",
    srcs = glob(["examples/*.py"]),
    deps = [
        ":hf",
        ":tf_debleu",
    ],
)

py_library(
    name = "benchmarks",
    srcs = glob(["benchmarks/**/*.py"]),
    deps = [
        ":api",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":hf",
        ":inference",
        ":losses",
        ":metrics",
        ":models",
        ":reports",
        ":runs",
        ":tasks",
        ":tasks/fluent",
        ":tasks/translation",
        ":text",
        ":tf_debleu",
        ":trainers",
        ":training",
    ],
)

# //:generate, //:examples/keras_seq2seq and so on.
[py_binary(
    name = file.removeprefix("trainers/").removesuffix(".py"),
    srcs = [file],
    main = file,
    deps = [":" + file.rpartition("/")[0]],
) for file in glob(
    [
        "benchmarks/*.py",
        "examples/*.py",
        "trainers/*.py",
    ],
    exclude = ["*/_*.py"],
)]

py_library(
    name = "tests/commands",
    testonly = True,
    srcs = ["tests/commands.py"],
    deps = [
        ":commands",
        ":trainers",
    ],
)

py_library(
    name = "tests/tiny",
    testonly = True,
    srcs = [
        "tests/tiny.py",
        "tests/tiny_pretrained.py",
    ],
    deps = [
        ":data",
        ":decoding",
        ":layers",
        ":models",
        ":runs",
        ":tasks/style_vae",
        ":tasks/translation",
        ":text",
    ],
)

py_library(
    name = "tests/api",
    testonly = True,
    srcs = glob(["tests/api/*.py"]),
    data = ["CHANGELOG.md"],
    deps = [
        ":api",
        ":base",
        ":corpora",
        ":runs",
        ":tasks/translation",
        ":tests/formats",
        ":tf_debleu",
    ],
)

py_library(
    name = "tests/corpora",
    testonly = True,
    srcs = glob(["tests/corpora/*.py"]),
    deps = [
        ":base",
        ":corpora",
    ],
)

py_library(
    name = "tests/data",
    testonly = True,
    srcs = glob(["tests/data/*.py"]),
    deps = [
        ":corpora",
        ":data",
        ":tasks/style",
        ":tensors",
        ":text",
    ],
)

py_library(
    name = "tests/decoding",
    testonly = True,
    srcs = glob(["tests/decoding/*.py"]),
    deps = [
        ":config",
        ":decoding",
        ":objectives",
        ":tests/tiny",
        ":text",
    ],
)

py_library(
    name = "tests/end_to_end",
    testonly = True,
    srcs = glob(["tests/end_to_end/*.py"]),
    deps = [
        ":api",
        ":base",
        ":commands",
        ":corpora",
        ":inference",
        ":models",
        ":reports",
        ":runs",
        ":tasks",
        ":tasks/fluent",
        ":tasks/style_vae",
        ":tasks/translation",
        ":tests/commands",
        ":tests/formats",
        ":tests/reports",
        ":tests/tiny",
        ":text",
        ":tf_debleu",
        ":trainers",
        ":training",
    ],
)

py_library(
    name = "tests/formats",
    testonly = True,
    srcs = glob(["tests/formats/*.py"]),
    data = glob([
        "tests/formats/inputs/**",
        "tests/formats/releases/**",
        "tests/formats/v*/**",
    ]),
    deps = [
        ":api",
        ":base",
        ":runs",
        ":tests/tiny",
        ":tf_debleu",
        ":trainers",
        ":training",
    ],
)

py_library(
    name = "tests/layers",
    testonly = True,
    srcs = glob(["tests/layers/*.py"]),
    deps = [
        ":layers",
        ":tests/models",
    ],
)

py_library(
    name = "tests/hf",
    testonly = True,
    srcs = glob(["tests/hf/*.py"]),
    data = [
        "docs/transformers.md",
        "examples/transformers_t5.py",
    ],
    deps = [
        ":hf",
        ":tests/commands",
        ":tests/losses",
        ":tf_debleu",
    ],
)

py_library(
    name = "tests/losses",
    testonly = True,
    srcs = glob(["tests/losses/*.py"]),
    data = ["docs/library.md"],
    deps = [
        ":base",
        ":config",
        ":losses",
        ":tensors",
        ":tests/commands",
        ":tf_debleu",
    ],
)

py_library(
    name = "tests/metrics",
    testonly = True,
    srcs = glob(["tests/metrics/*.py"]),
    deps = [
        ":base",
        ":metrics",
        ":tests/losses",
        ":tf_debleu",
    ],
)

py_library(
    name = "tests/models",
    testonly = True,
    srcs = glob(["tests/models/*.py"]),
    deps = [
        ":base",
        ":decoding",
        ":export",
        ":inference",
        ":layers",
        ":models",
        ":runs",
        ":tasks/fluent",
        ":tasks/translation",
        ":tensors",
        ":tests/tiny",
        ":text",
    ],
)

py_library(
    name = "tests/objectives",
    testonly = True,
    srcs = glob(["tests/objectives/*.py"]),
    deps = [
        ":base",
        ":decoding",
        ":layers",
        ":losses",
        ":objectives",
        ":tasks/style",
        ":tasks/style_vae",
        ":tasks/translation",
        ":tests/tiny",
        ":text",
    ],
)

py_library(
    name = "tests/reports",
    testonly = True,
    srcs = glob(["tests/reports/*.py"]),
    deps = [
        ":base",
        ":config",
        ":reports",
        ":runs",
        ":tests/commands",
        ":trainers",
    ],
)

py_library(
    name = "tests/config",
    testonly = True,
    srcs = glob(["tests/config/*.py"]),
    deps = [
        ":api",
        ":base",
        ":config",
        ":runs",
        ":tasks/fluent",
        ":tasks/style_vae",
        ":tasks/translation",
    ],
)

py_library(
    name = "tests/tasks",
    testonly = True,
    srcs = glob(["tests/tasks/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":metrics",
        ":models",
        ":runs",
        ":tasks",
        ":tasks/fluent",
        ":tasks/style",
        ":tasks/style_vae",
        ":tasks/translation",
        ":tests/reports",
        ":tests/tiny",
        ":text",
    ],
)

py_library(
    name = "tests/text",
    testonly = True,
    srcs = glob(["tests/text/*.py"]),
    deps = [
        ":config",
        ":data",
        ":inference",
        ":runs",
        ":tasks/fluent",
        ":tasks/style",
        ":tasks/style_vae",
        ":tasks/translation",
        ":tests/tiny",
        ":text",
    ],
)

py_library(
    name = "tests/training",
    testonly = True,
    srcs = glob(["tests/training/*.py"]),
    deps = [
        ":base",
        ":config",
        ":data",
        ":layers",
        ":runs",
        ":tasks/style_vae",
        ":tasks/translation",
        ":tests/commands",
        ":tests/losses",
        ":tests/tiny",
        ":tf_debleu",
        ":training",
    ],
)

py_library(
    name = "tests",
    testonly = True,
    srcs = glob(
        ["tests/*.py"],
        exclude = [
            "tests/commands.py",
            "tests/tiny.py",
            "tests/tiny_pretrained.py",
        ],
    ),
    # The examples are run as scripts, and the layout test reads every source.
    data = [
        "BUILD",
        "requirements.txt",
    ] + glob([
        "README.md",
        "benchmarks/*.py",
        "docs/*",
        "examples/*",
        "tests/**/*.py",
        "tf_debleu/**/*.py",
    ]),
    deps = [
        ":base",
        ":commands",
        ":tests/commands",
        ":tests/tiny",
        ":tf_debleu",
        ":trainers",
    ],
)

# One for each file: //:tests/losses/test_debleu and so on.
[py_test(
    name = file.removesuffix(".py"),
    timeout = "long",
    srcs = [
        file,
        "tests/__init__.py",
        "tests/bazel_main.py",
    ],
    args = [file],
    data = ["pyproject.toml"],
    main = "tests/bazel_main.py",
    deps = [
        ":" + file.rpartition("/")[0],
        ":base",
    ],
) for file in glob(["tests/**/test_*.py"])]
