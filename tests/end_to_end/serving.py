"""Calls an export in a process that has imported TensorFlow and nothing else."""

import json

from tests.commands import python

_SCRIPT = """
import json, sys
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
answers = []
for signature, inputs in json.load(sys.stdin):
    tensors = {name: tf.constant(lines, tf.string) for name, lines in inputs.items()}
    text = model.signatures[signature](**tensors)["text"]
    answers.append([line.decode() for line in text.numpy()])
assert not {"tf_debleu", "tensorflow_text"} & set(sys.modules)
print(json.dumps(answers))
"""
AWKWARD_LINES = ["", "🙂", "  ", "the soup was cold . " * 200, "x" * 500]


def serve(export_dir, *requests):
    """Each request is a signature's name and its inputs."""
    return json.loads(python("-c", _SCRIPT, export_dir, stdin=json.dumps(requests)).stdout)


def unservable_ops(export_dir):
    """Python callbacks and XLA-only ops, in any nested function."""
    from tensorflow.core.protobuf import saved_model_pb2

    model = saved_model_pb2.SavedModel.FromString((export_dir / "saved_model.pb").read_bytes())
    functions = model.meta_graphs[0].graph_def.library.function
    ops = {node.op for function in functions for node in function.node_def}
    assert "TopKV2" in ops
    return {op for op in ops if "PyFunc" in op or op.startswith("Xla")}
