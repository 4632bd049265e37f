"""A client that the garbage collector finds while it renews its token must not abort the process."""

import gc
import multiprocessing
import threading
import time

import pytest

from maxset_consumer import clients


def drop_while_renewing(kind):
    dropped, collected = threading.Event(), threading.Event()

    def sign(_):
        if dropped.is_set():
            gc.collect()
            collected.set()
        return "token", time.time() + 1

    gc.disable()
    signing_in = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER", "oauth_cb": sign}
    cycle = [kind({**signing_in, "group.id": "dropped", "log_level": 0})]  # it is given no broker
    cycle.append(cycle)
    del cycle
    dropped.set()
    assert collected.wait(30)

    assert any(type(each) is kind for each in gc.get_objects())
    clients.free_dropped()
    assert not any(type(each) is kind for each in gc.get_objects())


@pytest.mark.parametrize("kind", [clients.AdminClient, clients.Consumer, clients.Producer])
def test_it_is_kept_and_then_freed_on_another_thread(kind):
    process = multiprocessing.get_context("spawn").Process(target=drop_while_renewing, args=[kind])
    process.start()
    process.join()
    assert process.exitcode == 0
