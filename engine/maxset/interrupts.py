"""Keeps Ctrl-C from leaving a change half made."""

import threading
from signal import SIGINT, default_int_handler, getsignal, signal


class Uninterrupted:
    """Raises KeyboardInterrupt at the end of its block and not inside it, unless it comes a second time."""

    def __enter__(self) -> None:
        on_main_thread = threading.current_thread() is threading.main_thread()
        self._is_holding = on_main_thread and getsignal(SIGINT) is default_int_handler
        if self._is_holding:
            signal(SIGINT, lambda *_: signal(SIGINT, default_int_handler))

    def __exit__(self, *_: object) -> None:
        if self._is_holding and signal(SIGINT, default_int_handler) is default_int_handler:
            raise KeyboardInterrupt
