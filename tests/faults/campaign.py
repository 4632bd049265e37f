"""Deals faults out to deployments, runs those side by side on one broker, and collects their histories."""

import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

import msgspec

from tests.faults.deployment import SESSION_SECONDS, Deployment
from tests.faults.faults import FAULTS
from tests.faults.modes import Mode
from tests.support.kafka import KafkaUnderController

PROTOCOLS = ("classic", "consumer")


class Plan(NamedTuple):
    mode: Mode
    protocol: str
    faults: list[str]
    bug: str | None = None


def private_kafka():
    # Under the consumer protocol it is the broker that sets the session timeout.
    return KafkaUnderController({"group.consumer.session.timeout.ms": SESSION_SECONDS * 1000})


def deal(total, deployments, seed, names=tuple(FAULTS)):
    """Share out `total` faults over (mode, protocol) pairs, repeating no fault before all have been used."""
    random = Random(seed)
    shuffled = random.sample(names, len(names))
    # A restart strikes every deployment that is running, so it is dealt less often.
    deck = itertools.cycle(shuffled + 2 * [name for name in shuffled if name != "restart_broker"])
    plans = []
    for number, (mode, protocol) in enumerate(deployments):
        hand = list(itertools.islice(deck, len(range(number, total, len(deployments)))))
        random.shuffle(hand)
        plans.append(Plan(mode, protocol, hand))
    return plans


def run(kafka, folder, plans, seed, side_by_side):
    """The history of each plan. They are saved in `folder` too, beside the workers' logs."""
    abandoned = threading.Event()

    def follow(plan):
        with Deployment(kafka, folder, plan, seed, abandoned) as deployment:
            history = _follow(deployment, plan.faults)
        (folder / f"{deployment.name}.json").write_bytes(msgspec.json.encode(history))
        return history

    with ThreadPoolExecutor(side_by_side) as pool:
        try:
            yield from pool.map(follow, plans)
        finally:
            abandoned.set()


def _follow(deployment, faults):
    try:
        deployment.recover()
        for name in faults:
            _inject(deployment, name)
        deployment.finish()
    except (TimeoutError, AssertionError) as error:
        deployment.incidents.append(f"stopped after {deployment.faults[-1:]}: {error}")
        _say(deployment, deployment.incidents[-1])
    return deployment.history()


def _say(deployment, news):
    print(f"{time.strftime('%X')} {deployment.name}: {news}", file=sys.stderr, flush=True)


def _inject(deployment, name):
    _say(deployment, name)
    deployment.faults.append(name)
    # A bad record and a request are under way as the fault strikes, and another request comes right after.
    deployment.traffic.one_bad_record()
    deployment.request()
    FAULTS[name](deployment)
    deployment.request()
    deployment.recover()
