"""JAX. XLA fuses the portable gathers, and `jax.jit` sees a sharded batch whole."""

import warnings

import jax

from tf_debleu.losses.backends.portable import Backend, Tensor


class JaxBackend(Backend):
    def check(self, holds: Tensor, message: str) -> Tensor:
        try:
            return super().check(holds, message)
        except jax.errors.TracerBoolConversionError:
            pass

        def warn(held: Tensor) -> None:
            if not held:  # Under `vmap` both branches below run.
                warnings.warn(f"The result is NaN: {message}", RuntimeWarning, stacklevel=1)

        # Compiled code cannot raise. It calls back to Python only when the check fails.
        jax.lax.cond(holds, lambda: None, lambda: jax.debug.callback(warn, holds))
        return holds
