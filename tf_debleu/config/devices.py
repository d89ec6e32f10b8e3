"""The settings of where and how a train step runs."""

import dataclasses

from tf_debleu.config.options import Config, option
from tf_debleu.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeviceConfig(Config):
    strategy: str = option(
        "auto",
        "mirrored trains on all local devices; auto does so when there are several GPUs; "
        "multi_worker reads TF_CONFIG.",
        role="command",
        choices=("auto", "single", "mirrored", "multi_worker"),
    )
    precision: str = option(
        "float32", "Keras dtype policy.", choices=("float32", "mixed_float16", "mixed_bfloat16")
    )
    accumulate: int = option(
        1, "Run each batch in this many parts, to save memory.", at_least=1, below=1025
    )
    jit_compile: bool = option(False, "Compile the train step with XLA, on one device.")
    deterministic: bool = option(
        False,
        "Use only deterministic ops, so that a run on a GPU can be repeated. It is slower.",
        role="command",
    )
    profile: bool = option(
        False, "Trace a few steps of each phase for TensorBoard's profiler.", role="command"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.jit_compile and self.strategy in ("mirrored", "multi_worker"):
            raise InputError(
                f"--jit_compile cannot be used with --strategy={self.strategy}. Drop one."
            )
