"""JAX. XLA fuses the portable gathers, and `jax.jit` sees a sharded batch whole."""

import warnings
from collections.abc import Callable
from typing import Any

import jax

from tf_debleu.losses.backends.portable import Backend, Tensor


class JaxBackend(Backend):
    def as_size(self, count: Tensor) -> int | None:
        """A power of two, because outside `jax.jit` each new shape compiles every operation."""
        return None if isinstance(count, jax.core.Tracer) else 1 << (int(count) - 1).bit_length()

    def can_switch(self) -> bool:
        return True

    def switch(self, index: Tensor, branches: list[Callable], outputs: Tensor, rest: Any) -> Tensor:
        @jax.custom_jvp
        def chosen(outputs: Tensor, index: Tensor, rest: Any) -> Tensor:
            return jax.lax.switch(index, branches, outputs, rest)

        @chosen.defjvp
        def with_slope(arguments: tuple, changes: tuple) -> tuple[Tensor, Tensor]:
            outputs, index, rest = arguments
            both = [jax.value_and_grad(branch) for branch in branches]
            value, gradient = jax.lax.switch(index, both, outputs, rest)
            return value, (gradient * changes[0]).sum(dtype=value.dtype)

        return chosen(outputs, index, rest)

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
