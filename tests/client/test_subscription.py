"""The public subscriber, against a real worker."""

import asyncio

import pytest

from maxset_consumer.client import RequestFailed, StaleSnapshot, Subscription, subscription
from maxset_consumer.connection import ConnectionFailed
from maxset_consumer.wall_clock import wall_ms
from tests.support.brute import brute
from tests.support.kafka import create_topic, free_port
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers, wait_until

WIDE = list("abcdefg")


def test_it_keeps_the_latest_whole_snapshot_and_says_when_that_is_stale(real_bootstrap, name, monkeypatch):
    create_topic(real_bootstrap, name, 2)
    sender = Sender(real_bootstrap, name)
    settings = {
        "every": 0.2,
        "kind": "frequent",
        "min_count": 1,
        "max_message_bytes": 2000,
        "analysis": "all",
    }
    with (
        Workers(real_bootstrap, name, topic=name, **settings) as workers,
        Subscriber(real_bootstrap, name) as seen,
    ):
        worker = workers.start()
        for baskets in (2, 4):
            sender.send_all([WIDE] * 2, partitions=2)
            seen.wait_snapshot(scope="topic", baskets=baskets)
        seen.ask(top=1)
        seen.ask(partition=9)

        async def follow():
            async with Subscription(real_bootstrap, name, analysis="all", partition=1) as own:
                before = await own.latest_async()
                sender.send_all([["z"]] * 2, partitions=2)
                async for snapshot in own:
                    if snapshot.baskets > before.baskets:
                        return before.baskets, snapshot.baskets, snapshot.partition
            return None

        with Subscription(real_bootstrap, name) as live:  # the only analysis needs no naming
            assert itemsets(live.latest()) == brute([WIDE] * 4, "frequent", 1)
            frame = live.latest().to_pandas()
            assert (list(frame), len(frame), len(live.latest().to_pandas("rules"))) == (
                ["items", "count", "support"],
                127,
                0,
            )
            assert asyncio.run(follow()) == (2, 3, 1)
            assert next(snapshot for snapshot in live if snapshot.baskets > 5).request_id is None
            with pytest.raises(RequestFailed, match="no analysis other"):
                Subscription(real_bootstrap, name, analysis="other").latest()

            worker.kill()
            monkeypatch.setattr(subscription, "wall_ms", lambda: wall_ms() + 11_000)
            with pytest.raises(StaleSnapshot, match="no worker has been heard for") as stale:
                live.latest()
            assert stale.value.snapshot.baskets == 6
        assert list(live) == []
        wait_until(lambda: not live._thread.is_alive(), "its thread to end")


def test_a_wrong_address_or_setting_is_an_error_and_no_wait_without_end():
    with pytest.raises(ConnectionFailed):
        Subscription(f"127.0.0.1:{free_port()}", connect_timeout=0.5).latest()
    with pytest.raises(TypeError, match="no setting 'analyses'"):
        Subscription("unused", analyses="day")
