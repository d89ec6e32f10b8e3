"""Calls exports in a process that has imported TensorFlow and none of our code."""

import ast

from tests.commands import python

_SCRIPT = """
import ast, functools, sys
import tensorflow as tf
if "text_ops" in sys.argv:
    import tensorflow_text

@functools.cache
def in_python(export_dir):
    model = tf.saved_model.load(export_dir)
    def call(signature, inputs):
        specs = model.signatures[signature].structured_input_signature[1]
        tensors = {name: tf.constant(inputs[name], specs[name].dtype) for name in inputs}
        return model.signatures[signature](**tensors)["text"].numpy()
    return call

@functools.cache
def in_session(export_dir):
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], export_dir).signature_def
    def call(signature, inputs):
        tensors, inputs = signatures[signature], dict(inputs)
        output = inputs.pop("output", "text")
        feeds = {tensors.inputs[name].name: inputs[name] for name in inputs}
        return session.run(tensors.outputs[output].name, feeds)
    return call

answers = []
for export_dir, signature, inputs in ast.literal_eval(sys.stdin.read()):
    try:
        text = globals()[sys.argv[1]](export_dir)(signature, inputs)
        answers.append([line.decode() for line in text])
    except tf.errors.InvalidArgumentError as error:
        answers.append(error.message)
assert "tf_debleu" not in sys.modules
assert ("tensorflow_text" in sys.modules) == ("text_ops" in sys.argv)
print(ascii(answers))
"""
AWKWARD_LINES = ["", "🙂", "  ", "the soup was cold . " * 200, "x" * 500]


def _ask(loader, requests, *options):
    requests = [(str(export_dir), *rest) for export_dir, *rest in requests]
    return ast.literal_eval(python("-c", _SCRIPT, loader, *options, stdin=ascii(requests)).stdout)


def serve(export_dir, *requests, text_ops=False):
    """Each request is a signature's name and its inputs. A refusal's answer is its message."""
    options = ["text_ops"] if text_ops else []
    return _ask("in_python", [(export_dir, *request) for request in requests], *options)


def serve_in_sessions(requests):
    """As a server does, by the stored graph's tensor names. Each request starts with its export.

    An `output` among its inputs names the one to fetch.
    """
    return _ask("in_session", requests)
