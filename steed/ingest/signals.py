"""Puts off Ctrl-C and SIGTERM until a commit is done."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def put_off(on_signal: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The first signal takes effect at the end of the block. A second does at once."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN)
    }
    caught: list[int] = []

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def catch(number: int, _: object) -> None:
        restore()
        caught.append(number)
        on_signal()

    try:
        for number in usual:
            signal.signal(number, catch)
        yield
    finally:
        restore()
    if caught:
        signal.raise_signal(caught[0])
