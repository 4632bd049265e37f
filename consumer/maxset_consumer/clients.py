"""confluent-kafka's clients, made safe to drop.

A client runs Python on a thread of its own, to renew a token or to hand over an admin result. If the
garbage collector frees the client just then, librdkafka aborts the process. Closing each client by hand
is no way out, since a producer's `close` waits for ever on a broker that has gone.
"""

import gc
import threading

import confluent_kafka
from confluent_kafka import admin

_kept_alive: list[object] = []


class _SafeToDrop:
    def __del__(self) -> None:
        if isinstance(threading.current_thread(), threading._DummyThread):  # Python did not start it
            _kept_alive.append(self)


class AdminClient(_SafeToDrop, admin.AdminClient): ...


class Consumer(_SafeToDrop, confluent_kafka.Consumer): ...


class Producer(_SafeToDrop, confluent_kafka.Producer): ...


def free_dropped() -> None:
    """Free, on this thread, the clients that were dropped on one of librdkafka's."""
    if _kept_alive:
        _kept_alive.clear()
        gc.collect()  # at once, since `__del__` does not save an object twice
