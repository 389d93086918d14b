"""Lets Ctrl-C and SIGTERM end training between two updates, where it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DEFERRED = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the first signal in a list, for the caller to act on. A second one acts at once."""
    received: list[int] = []

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def collect(number: int, _frame: object) -> None:
        received.append(number)
        restore()

    numbers = DEFERRED if threading.current_thread() is threading.main_thread() else ()  # no other gets signals
    previous = {number: signal.signal(number, collect) for number in numbers}
    try:
        yield received
    finally:
        restore()
