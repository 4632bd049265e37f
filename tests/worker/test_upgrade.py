"""What release 0.1.0 left behind opens whole. Its own worker wrote the fixture; never rewrite it."""

import base64
import json
from pathlib import Path

import pytest

from maxset_topics.layout import describe
from maxset_topics.segments import pack, unpack
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender
from tests.worker.upgrade import CASES, PARTITIONS, Upgrade, next_offsets

RECORDED = Path(__file__).parent / "release-0.1.0.json"


def plant(upgrade, recorded):
    """Tombstones stand in for what had been read. A checkpoint names its topics, and the test's are new."""
    bootstrap, name, rekeyed = upgrade.bootstrap, upgrade.name, f"{upgrade.name}.rekeyed"
    state = {key: base64.b64decode(text) for key, text in recorded["state"].items()}
    create_topic(bootstrap, f"{name}.state", PARTITIONS, {"cleanup.policy": "compact"})
    names = {"name": name, "topic": upgrade.topic, "topic id": describe(upgrade.admin, upgrade.topic, 60).id}
    senders = {"input": upgrade.sender, "rekeyed": Sender(bootstrap, rekeyed)}
    if shards := len(next_offsets(state, "rekeyed")):
        create_topic(bootstrap, rekeyed, shards, {"retention.ms": 86_400_000})
        names["re-keyed partitions"] = f"{shards} of {describe(upgrade.admin, rekeyed, 60).id}"
    for stage, sender in senders.items():
        for partition, end in next_offsets(state, stage).items():
            for _ in range(end):
                sender.send(None, partition)
    for partition, text in recorded["unread"]:
        senders["rekeyed"].send(base64.b64decode(text), partition)
    for sender in senders.values():
        sender.flush()
    for key in [key for key in state if key.endswith("checkpoint")]:
        checkpoint = unpack(state[key], dict)
        state[key] = pack(checkpoint | {"meaning": checkpoint["meaning"] | names})
    upgrade.store(state)


@pytest.mark.parametrize("case", CASES)
def test_windows_open_baskets_baselines_and_unread_messages_survive(real_bootstrap, name, case):
    recorded = json.loads(RECORDED.read_text())[case]
    with Upgrade(real_bootstrap, name, case) as upgrade:
        plant(upgrade, recorded)
        upgrade.carry_on(recorded["baselines"])
