"""Putting off Ctrl-C and SIGTERM until the state can be saved."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yields an event that a signal sets. A second signal acts at once.

    Only the main thread receives signals, so in any other the event is never set.
    """
    requested = threading.Event()

    def note(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with _handled_by(note):
        yield requested


def immediate_interrupts() -> contextlib.AbstractContextManager[None]:
    """Undoes `deferred_interrupts`, for long work that has nothing unsaved."""
    return _handled_by(signal.default_int_handler)


@contextlib.contextmanager
def _handled_by(handler: Callable[..., object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
