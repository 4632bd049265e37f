"""State that version 1 wrote must open whole in every later release. Never rewrite the fixture."""

import base64
import json
from pathlib import Path

import pytest

from maxset_topics.layout import CONFIGS, describe
from maxset_topics.segments import pack, unpack
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, itemsets

CASES = json.loads((Path(__file__).parent / "state-v1.json").read_text())


def transplanted(checkpoint, deployment):
    """A checkpoint names its deployment and its topics, and the test's are new."""
    state = unpack(checkpoint, dict)
    meaning = state["meaning"]
    meaning |= {"name": deployment.name, "topic": deployment.topic}
    meaning["topic id"] = describe(deployment.admin, deployment.topic, 60).id
    if "re-keyed partitions" in meaning:
        meaning["re-keyed partitions"] = (
            f"1 of {describe(deployment.admin, f'{deployment.name}.rekeyed', 60).id}"
        )
    return pack(state)


@pytest.mark.parametrize("case", CASES)
def test_version_1_state_is_restored(deploy, case):
    stored = CASES[case]
    deployment = deploy(partitions=1, **stored["settings"])
    for role in ("state", "rekeyed"):
        create_topic(deployment.bootstrap, f"{deployment.name}.{role}", 1, CONFIGS[role])
    # Tombstones stand in for what had been read, so the baskets can only come from the state.
    deployment.sender.send_all([None] * stored["input_end"])
    Sender(deployment.bootstrap, f"{deployment.name}.rekeyed").send_all([None] * stored["rekeyed_end"])
    state = Sender(deployment.bootstrap, f"{deployment.name}.state")
    for key, text in stored["state"].items():
        value = base64.b64decode(text)
        state.send(transplanted(value, deployment) if key.endswith("checkpoint") else value, key=key)
    state.flush()
    deployment.sender.send(stored["next_record"], timestamp_ms=stored["next_timestamp_ms"])
    deployment.workers.start()
    snapshot = deployment.next_snapshot(scope=stored["scope"], baskets=stored["baskets"])
    assert itemsets(snapshot) == {frozenset(items): count for items, count in stored["itemsets"]}
