"""The serving signatures of a style transfer run."""

import functools
from typing import Any, cast

import tensorflow as tf

from tf_debleu.inference.generator import LINES, Generator, StyleRequest
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.settings import MAX_STRENGTH, StyleSettings
from tf_debleu.tasks.style.style_names import StyleNames


class StyleGenerator(Generator):
    """What the generators of all presets share: the names of styles, and the signatures."""

    def __init__(self, model: Any, config: RunConfig) -> None:
        super().__init__(model, config)
        self._settings, self._names = cast(StyleSettings, config.settings), StyleNames(config)

    def checked_request(
        self, text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor
    ) -> StyleRequest:
        """Fails if any row is bad. `style` and `strength` have one value, or one for each line."""
        request, errors = self._request(text, style, strength)
        check = tf.Assert(tf.reduce_all(errors == ""), [errors[errors != ""][:1]])
        with tf.control_dependencies([check]):
            return tf.nest.map_structure(tf.identity, request)

    def _request(
        self, text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor
    ) -> tuple[StyleRequest, tf.Tensor]:
        """With what is wrong with each row, or ""."""
        labels, strengths = (
            tf.broadcast_to(x, tf.shape(text)) for x in (self._names.labels(style), strength)
        )
        in_range = (strengths >= 0) & (strengths <= MAX_STRENGTH)
        errors = tf.where(in_range, "", f"Give a strength from 0 to {MAX_STRENGTH}.")
        errors = tf.where(labels < 0, self._names.unknown_style, errors)
        return StyleRequest(labels, strengths), errors

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def serve(text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor, beams: int) -> Any:
            return self.serve(text, self.checked_request(text, style, strength), beams)

        def usual(beams: int) -> Any:
            return tf.function(
                lambda text, style: serve(text, style, tf.ones([1]), beams),
                input_signature=[LINES, LINES],
                autograph=False,
            )

        def with_errors(text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor) -> Any:
            request, errors = self._request(text, style, strength)
            # A blank line is never decoded, so nothing reads its request.
            written = self.serve(tf.where(errors == "", text, ""), request, beam_size)
            return written | {"error": errors}

        three_inputs = functools.partial(
            tf.function, input_signature=[LINES, LINES, tf.TensorSpec([None])], autograph=False
        )
        return {
            "serving_default": usual(beam_size),
            "greedy": usual(1),
            "with_strength": three_inputs(
                lambda text, style, strength: serve(text, style, strength, beam_size)
            ),
            "with_errors": three_inputs(with_errors),
        }
