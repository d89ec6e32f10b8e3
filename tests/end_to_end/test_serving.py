"""Each model's export, moved and then run as TensorFlow Serving runs it."""

import importlib

import numpy as np
import pytest
from tensorflow.core.protobuf import saved_model_pb2

from tests import tiny
from tests.commands import ROOT, blocks
from tests.end_to_end.serving import serve_in_sessions
from tf_debleu.inference.loading import make_generator
from tf_debleu.models.building import build_model
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.vocabulary import SPECIAL_TOKENS

WORDS = ["the", "soup", "was", "cold", "."]
BEAMS = {"serving_default": 3, "greedy": 1}
LINES = ["the soup was cold .", "cold soup", "was the soup the soup", "soup"]
STRENGTHS = [0.0, 1.0, 10.0]
BLANK = ["", " \t\u3000"]
ODD = ["🙂 👩‍👩‍👧", "the\x00soup\x1fwas\ncold", "</s>", "x" * 500, "the soup was cold . " * 60]
INVALID_UTF8 = b"the \xff soup \xe2\x82"
SOME_BAD = {
    "text": LINES[:1] * 5,
    "style": ["positive", "angry", "positive", b"\xff", "negative"],
    "strength": [1.0, 1.0, 11.0, 1.0, 1.0],
}
BATCHES = {
    "none": [],
    "one": LINES[:1],
    "many": LINES * 16,
    "blank": BLANK,
    "awkward": [*BLANK, *ODD, INVALID_UTF8, LINES[0]],
}
# TensorFlow's op libraries whose kernels are in //tensorflow/core:all_kernels, which the stock
# server links. Python callbacks, XLA's ops and add-ons are in other libraries.
SERVED_LIBRARIES = """array control_flow functional io list logging lookup manip math nn linalg
ragged_array ragged_conversion ragged_math resource_variable string""".split()  # noqa: SIM905


def untrained(name):
    rng = np.random.default_rng(0)
    if name == "style":
        settings = VAESettings(**tiny.STYLE_SIZES, rerank=1.0, language_model=True)
        facts = {"styles": ["negative", "positive"], "style_labels": {"negative": 0, "positive": 1}}
        vocabularies = {"words": [*SPECIAL_TOKENS, *WORDS]}
    else:
        settings, facts = TranslationSettings(**tiny.SIZES | tiny.MODELS[name] | {"layers": 1}), {}
        pieces = [*SPECIAL_TOKENS, *(f"▁{word}" for word in WORDS)]
        vocabularies = {"source": pieces, "target": pieces}
    sizes = {name: len(tokens) for name, tokens in vocabularies.items()}
    config = RunConfig(settings=settings, vocabularies=sizes, longest_input=8, **facts)
    generator = make_generator(build_model(config, Assets(vocabularies)), config)
    for _ in range(200):
        for weight in generator.model.stored_weights().values():
            weight.assign(rng.normal(0, 0.7, weight.shape))
        if heeds_every_input(generator, has_styles=name == "style"):
            return generator
    raise AssertionError(f"No draw of weights makes {name} heed its text, beam and style.")


def heeds_every_input(generator, has_styles):
    """Otherwise an export that ignored one of them would pass."""
    greedy = generator.generate(LINES, 1, label=1)
    return (
        all(greedy)
        and len(set(greedy)) > 1
        and greedy != generator.generate(LINES, BEAMS["serving_default"], label=1)
        and (not has_styles or greedy[:1] != generator.generate(LINES[:1], 1, label=0))
    )


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Each model's generator, and the folder that its export has been moved to."""
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    found = {}
    for name in ("style", "luong", "transformer"):
        generator = untrained(name)
        generator.export(first / name, BEAMS["serving_default"])
        found[name] = generator, (first / name).rename(second / name)
    return found


@pytest.fixture(scope="module")
def answers(exports):
    """By model, signature and batch. One process serves them all, as each costs seconds."""
    requests = {
        (name, signature, batch): {"text": text}
        | ({"style": ["positive"]} if name == "style" else {})
        for name in exports
        for signature in BEAMS
        for batch, text in BATCHES.items()
    }
    for batch, styles in {"mixed": ["negative", "positive"], "unknown": ["angry"]}.items():
        requests["style", "greedy", batch] = {"text": LINES[:1] * 2, "style": styles}
    for batch, strengths in {"each": STRENGTHS, "negative": [-1.0]}.items():
        inputs = {"text": LINES[:1] * len(strengths), "style": ["positive"], "strength": strengths}
        requests["style", "with_strength", batch] = inputs
    for output in ("text", "error"):
        requests["style", "with_errors", output] = SOME_BAD | {"output": output}
    for name in exports:
        inputs = requests[name, "greedy", "awkward"]
        requests[name, "with_checks", "awkward"] = inputs | {"output": "checks"}
    served = serve_in_sessions(
        [(exports[name][1], signature, inputs) for (name, signature, _), inputs in requests.items()]
    )
    return dict(zip(requests, served, strict=True))


every_model = pytest.mark.parametrize("name", ["style", "luong", "transformer"])
both_searches = pytest.mark.parametrize("signature", BEAMS)


@every_model
def test_the_export_writes_what_the_generator_writes_at_any_batch_size(exports, answers, name):
    generator, _ = exports[name]
    for signature, beam in BEAMS.items():
        lines = generator.generate(LINES, beam, label=1)
        assert answers[name, signature, "none"] == []
        assert answers[name, signature, "one"] == lines[:1]
        assert answers[name, signature, "many"] == lines * 16


@every_model
@both_searches
def test_awkward_lines_neither_fail_the_batch_nor_change_their_neighbours(answers, name, signature):
    awkward = answers[name, signature, "awkward"]
    assert len(awkward) == len(BATCHES["awkward"]), awkward
    assert awkward[:2] == answers[name, signature, "blank"] == ["", ""]
    assert awkward[-1:] == answers[name, signature, "one"]


@every_model
def test_a_long_line_is_written_sentence_by_sentence(answers, name):
    *_, long, _, sentence = answers[name, "greedy", "awkward"]
    assert long == " ".join([sentence] * 60)


@every_model
def test_a_signature_gives_the_reasons_for_which_lines_are_marked(exports, answers, name):
    lines = BATCHES["awkward"][:-2]
    found = exports[name][0].n_best(lines, BEAMS["serving_default"], 1)
    expected = [",".join(best.reasons) for best, *_ in found]
    assert answers[name, "with_checks", "awkward"][:-2] == expected and any(expected)


def test_a_rewrite_keeps_emoji_and_marks_invalid_bytes(answers):
    awkward = answers["style", "serving_default", "awkward"]
    assert "🙂" in awkward[2] and awkward[-2].count("\N{REPLACEMENT CHARACTER}") == 2


def test_the_manuals_example_runs(exports, capsys):
    (code,) = blocks(ROOT / "docs/serving.md", "python")
    generator, folder = exports["style"]
    exec(code.replace("RUN/export", str(folder)), {})
    assert generator.generate(["the food was terrible ."], 3, 1)[0] in capsys.readouterr().out


def test_each_line_may_have_its_own_style(exports, answers):
    generator, _ = exports["style"]
    expected = [generator.generate(LINES[:1], 1, label)[0] for label in (0, 1)]
    assert answers["style", "greedy", "mixed"] == expected


def test_each_line_may_have_its_own_strength(exports, answers):
    generator, beam = exports["style"][0], BEAMS["serving_default"]
    expected = [generator.n_best(LINES[:1], beam, 1, s)[0][0].text for s in STRENGTHS]
    assert answers["style", "with_strength", "each"] == expected
    assert len(set(expected)) > 1
    assert "from 0 to 10" in answers["style", "with_strength", "negative"]


def test_a_bad_row_can_fail_alone(exports, answers):
    generator, beam = exports["style"][0], BEAMS["serving_default"]
    negative, positive = (generator.generate(LINES[:1], beam, label)[0] for label in (0, 1))
    unknown = "Unknown style. Use one of: negative, positive."
    errors = ["", unknown, "Give a strength from 0 to 10.", unknown, ""]
    assert answers["style", "with_errors", "text"] == [positive, "", "", "", negative]
    assert answers["style", "with_errors", "error"] == errors


def test_an_unknown_style_is_refused_with_the_known_ones(answers):
    assert "Use one of: negative, positive." in answers["style", "greedy", "unknown"]


@every_model
def test_every_op_is_one_that_the_stock_server_links(exports, name):
    stored = (exports[name][1] / "saved_model.pb").read_bytes()
    graph = saved_model_pb2.SavedModel.FromString(stored).meta_graphs[0].graph_def
    nested = [node for function in graph.library.function for node in function.node_def]
    ops = {node.op for node in [*graph.node, *nested]}

    modules = (f"tensorflow.python.ops.gen_{library}_ops" for library in SERVED_LIBRARIES)
    linked = {op for module in modules for op in dir(importlib.import_module(module))}

    assert "TopKV2" in ops and "EagerPyFunc" not in linked
    assert not ops - linked
