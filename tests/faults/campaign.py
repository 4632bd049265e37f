"""Deals faults out to deployments, runs those side by side on one broker, and collects their histories."""

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

import msgspec

from tests.faults.deployment import SESSION_SECONDS, Deployment
from tests.faults.faults import FAULTS
from tests.faults.modes import Mode
from tests.support.kafka import LocalKafka

PROTOCOLS = ("classic", "consumer")


class Plan(NamedTuple):
    mode: Mode
    protocol: str
    faults: list[str]
    bug: str | None = None


def private_kafka():
    # Under the consumer protocol it is the broker that sets the session timeout.
    return LocalKafka(properties={"group.consumer.session.timeout.ms": SESSION_SECONDS * 1000})


def deal(total, deployments, seed, names=tuple(FAULTS)):
    """Share out `total` faults over (mode, protocol) pairs, repeating no fault before all have been used."""
    random = Random(seed)
    deck = itertools.cycle(random.sample(names, len(names)))
    plans = []
    for number, (mode, protocol) in enumerate(deployments):
        hand = list(itertools.islice(deck, len(range(number, total, len(deployments)))))
        random.shuffle(hand)
        plans.append(Plan(mode, protocol, hand))
    return plans


def run(kafka, folder, plans, seed, side_by_side):
    """The history of each plan. They are saved in `folder` too, beside the workers' logs."""
    with ThreadPoolExecutor(side_by_side) as pool:
        yield from pool.map(lambda plan: _follow(plan, kafka, folder, seed), plans)


def _follow(plan, kafka, folder, seed):
    with Deployment(kafka, folder, plan.mode, plan.protocol, seed, plan.bug) as deployment:
        try:
            deployment.recover()
            for name in plan.faults:
                _inject(deployment, name)
            deployment.finish()
        except (TimeoutError, AssertionError) as error:
            deployment.incidents.append(f"stopped after {deployment.faults[-1:]}: {error}")
        except Exception as error:  # this shows only once all the other deployments have ended
            _say(deployment, f"the harness failed: {error}")
            raise
        history = deployment.history()
    (folder / f"{deployment.name}.json").write_bytes(msgspec.json.encode(history))
    return history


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
