"""Letting Ctrl-C and a scheduler's signals wait for the end of a step, so that the books are whole when saved."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def deferred_interrupts() -> Generator[threading.Event]:
    """Yield an event that a signal sets, in place of stopping the program."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield interrupted
        return
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: interrupted.set()) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
