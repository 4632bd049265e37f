"""However much visitors want, the page sends few requests."""

import time
from itertools import pairwise

from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, load
from maxset_consumer.ui import enquirer, enquiries
from maxset_consumer.ui.background import in_background
from tests.client.kit import Publisher, snapshot_of
from tests.support.subscriber import read_topic
from tests.support.workers import wait_until


def test_a_flood_of_wishes_becomes_a_trickle_of_requests(real_bootstrap, name, monkeypatch):
    monkeypatch.setattr(enquirer, "_WAIT_SECONDS", 0.01)  # no worker answers
    Publisher(real_bootstrap, name)
    asker = enquirer.Enquirer(
        Connection(load(ConnectionSettings, {"bootstrap": real_bootstrap, "name": name}))
    )

    def three_requests():
        for _ in range(500):
            asker.answers(enquiries.for_companions(snapshot_of(), str(time.time_ns())), 0)
        requests = read_topic(real_bootstrap, f"{name}.requests")
        return len(requests) >= 3 and requests

    with in_background(asker.run):
        requests = wait_until(three_requests, "three requests")
    assert all(later.timestamp()[1] - earlier.timestamp()[1] >= 1000 for earlier, later in pairwise(requests))
    assert len(asker._entries) == enquirer.MAX_ENQUIRIES
