"""The serving signatures of a style transfer run."""

from typing import Any, cast

import tensorflow as tf

from tf_debleu.inference.generator import FLOATS, LINES, Generator, StyleRequest, traced
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.settings import MAX_STRENGTH, StyleSettings
from tf_debleu.tasks.style.style_names import StyleNames


class StyleGenerator(Generator):
    """The base class of the VAE's generator and the fluent preset's."""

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
        """The request, and an error message for each row, which is "" if the row is valid."""
        labels, strengths = (
            tf.broadcast_to(x, tf.shape(text)) for x in (self._names.labels(style), strength)
        )
        in_range = (strengths >= 0) & (strengths <= MAX_STRENGTH)
        errors = tf.where(in_range, "", f"Give a strength from 0 to {MAX_STRENGTH}.")
        errors = tf.where(labels < 0, self._names.unknown_style, errors)
        return StyleRequest(labels, strengths), errors

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def with_beams(beams: int) -> Any:
            def serve(text: tf.Tensor, style: tf.Tensor) -> Any:
                return self.serve(text, self.checked_request(text, style, tf.ones([1])), beams)

            return traced(serve, LINES, LINES)

        def with_strength(text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor) -> Any:
            return self.serve(text, self.checked_request(text, style, strength), beam_size)

        def with_errors(text: tf.Tensor, style: tf.Tensor, strength: tf.Tensor) -> Any:
            request, errors = self._request(text, style, strength)
            # Bad rows are blanked. A blank line is never decoded, so its request is never read.
            written = self.serve(tf.where(errors == "", text, ""), request, beam_size)
            return written | {"error": errors}

        def with_checks(text: tf.Tensor, style: tf.Tensor) -> Any:
            request = self.checked_request(text, style, tf.ones([1]))
            return self.serve_with_checks(text, request, beam_size)

        return {
            "serving_default": with_beams(beam_size),
            "greedy": with_beams(1),
            "with_checks": traced(with_checks, LINES, LINES),
            "with_strength": traced(with_strength, LINES, LINES, FLOATS),
            "with_errors": traced(with_errors, LINES, LINES, FLOATS),
        }
