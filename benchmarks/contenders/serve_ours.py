"""tf-debleu's export, loaded by plain TensorFlow."""

import tensorflow as tf
from turns import Turns


def main(turns: Turns) -> None:
    export = tf.saved_model.load(str(turns.folder / "export"))

    def translate(lines: list[str], beam: int) -> list[str]:
        signature = export.signatures["greedy" if beam == 1 else "serving_default"]
        return [text.decode() for text in signature(text=tf.constant(lines))["text"].numpy()]

    turns.wait(translate)


if __name__ == "__main__":
    main(Turns())
