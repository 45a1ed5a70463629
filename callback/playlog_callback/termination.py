"""Lets the callback end its run when the controller gets SIGTERM, which is how most systems cancel a job.

Python runs no exit handlers for that signal. Afterwards the signal takes the course that it would have taken anyway.
"""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any, Callable


class TerminationHandler:
    def __init__(self, end_recording: Callable[[], None]) -> None:
        self.end_recording = end_recording
        self.previous_handler: Any = signal.SIG_DFL
        # Python handles a signal on the main thread, where it may interrupt a hook in the middle of an event.
        self.hook_depth = 0
        self.is_pending = False

    def install(self) -> None:
        """Does nothing if the signal is ignored or handled outside Python, or if Ansible is on another thread."""
        handler = signal.getsignal(signal.SIGTERM)
        if handler in (signal.SIG_IGN, None) or not is_main_thread():
            return
        self.previous_handler = handler
        signal.signal(signal.SIGTERM, self.handle)
        os.register_at_fork(after_in_child=self.uninstall)

    def uninstall(self) -> None:
        self.is_pending = False
        if signal.getsignal(signal.SIGTERM) == self.handle:
            signal.signal(signal.SIGTERM, self.previous_handler)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Holds the signal back until the block has ended."""
        if not is_main_thread():
            yield
            return
        self.hook_depth += 1
        try:
            yield
        finally:
            self.hook_depth -= 1
            if self.is_pending and self.hook_depth == 0:
                self.terminate()

    def handle(self, _number: int, _frame: Any) -> None:
        # A second signal does not wait, so that a hook which hangs cannot keep Ansible alive.
        self.uninstall()
        if self.hook_depth > 0:
            self.is_pending = True
        else:
            self.terminate()

    def terminate(self) -> None:
        self.is_pending = False
        try:
            self.end_recording()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
