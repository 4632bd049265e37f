"""The manual's walk from a log topic to an alert."""

import json
import re
import time
from pathlib import Path
from random import Random

from tests.support.command import maxset
from tests.support.schemas import VALIDATORS
from tests.support.subscriber import read_topic
from tests.support.workers import flags

PAGE = Path(__file__).parents[2] / "docs" / "incidents.md"
CAUSE = ("region=eu", "version=2")


def test_an_incident_is_named_once_though_its_worker_is_killed(deploy, tmp_path):
    (config := tmp_path / "checkout.toml").write_text(
        re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
    )
    deployment = deploy(config=config, window=None, min_count=None, idle_after="1h")
    subscriber, random = deployment.subscriber, Random(5)
    first_ms = time.time_ns() // 1_000_000 // 60_000 * 60_000 - 3_600_000

    def serve(minutes, is_broken):
        for at in range(minutes.start * 60_000, minutes.stop * 60_000, 100):
            request = dict.fromkeys(("service", "route", "client"), "one")
            request |= {"region": random.choice(["eu", "us", "ap"]), "version": random.choice([1, 2])}
            is_hit = is_broken and (request["region"], request["version"]) == ("eu", 2)
            request["status"] = 503 if random.random() < (0.6 if is_hit else 0.02) else 200
            deployment.send(request, None, at // 100 % 2, timestamp_ms=first_ms + at)
        return deployment.next_snapshot(complete=True)

    worker = deployment.workers.start()
    assert not serve(range(16), False).incident
    assert serve(range(16, 17), True).incident.causes == (CAUSE,)
    worker.kill()
    worker = deployment.workers.start()
    assert serve(range(17, 19), True).incident.causes == (CAUSE,)
    assert worker.metric("maxset_incident", items=", ".join(CAUSE)) == 1
    assert not serve(range(19, 22), False).explanations[0].primary
    subscriber.drain()
    assert [(each.change, each.causes) for each in subscriber.changes] == [
        ("opened", (CAUSE,)),
        ("ended", (CAUSE,)),
    ]

    for record in read_topic(deployment.bootstrap, f"{deployment.name}.changes"):
        VALIDATORS["incident"].validate(json.loads(record.value()))

    where = {
        "bootstrap": deployment.bootstrap,
        "name": deployment.name,
        "topic": deployment.topic,
        "config": config,
    }
    steps = map(
        json.loads, maxset("replay", *flags(where | {"every": "1m", "json": True})).stdout.splitlines()
    )
    changes = {
        (each["time_ms"] - first_ms) // 60_000: each["incident"]["change"]
        for each in steps
        if "incident" in each
    }
    assert changes == {17: "opened", 18: None, 19: None, 20: "ended"}
    watched = maxset(
        "watch",
        *flags(
            {"bootstrap": deployment.bootstrap, "name": deployment.name, "follow": "changes", "once": True}
        ),
    )
    assert [line.split("Z  ")[1] for line in watched.stdout.splitlines()] == [
        f"incident {change}  {', '.join(CAUSE)}" for change in ("opened", "ended")
    ]
