import random

import msgspec
import pytest

from maxset import Window
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.settings.questions import with_defaults
from maxset_topics.messages import Question, Reply, Snapshot
from maxset_topics.parts import Joiner, MessageError, Replies, part_key


def large_answer():
    window = Window()
    window.extend([[f"sku-{item}-{'x' * 30}" for item in range(7) if item != gone] for gone in range(7)])
    question = Question(kind="closed", min_count=1, rules=True, min_confidence=0.8, count=(("b", "a"),))
    return answer(window.view(), question, Snapshot(scope="topic"))


def test_parts_fit_the_limit_and_join_in_any_order_among_other_snapshots():
    first, second = large_answer(), large_answer()
    parts = first.parts(4096) + second.parts(4096)
    assert len(parts) > 8
    assert max(map(len, parts)) <= 4096
    random.Random(1).shuffle(parts)
    joined = list(filter(None, map(Joiner().add, parts)))
    wholes = [msgspec.json.decode(found.parts(10**8)[0], type=Snapshot) for found in (first, second)]
    assert {snapshot.id: snapshot for snapshot in joined} == {snapshot.id: snapshot for snapshot in wholes}
    assert len(wholes[0].itemsets) == 2**7 - 2
    assert wholes[0].rules
    assert [(itemset.items, itemset.count) for itemset in wholes[0].counts] == [(("a", "b"), 0)]


def test_an_itemset_too_large_for_any_message_is_left_out_and_named():
    window = Window()
    window.extend([["tea"], [f"{item:4000}" for item in range(300)]])
    found = answer(window.view(), Question(min_count=1), Snapshot(scope="topic"))
    [snapshot] = filter(None, map(Joiner().add, found.parts(900_000)))
    assert [itemset.items for itemset in snapshot.itemsets] == [("tea",)]
    assert (snapshot.complete, snapshot.limit) == (False, "max_message_bytes")


def test_no_key_replaces_another_windows_part_or_a_timers_snapshot():
    headers = [Snapshot(scope="topic"), Snapshot(scope="partition", partition=1)]
    headers += [Snapshot(scope="group", group=name) for name in ("a", "a/1", "1", "part/1/group/a")]
    headers += [msgspec.structs.replace(h, request_id="r", reply=Reply(0, 1, 0, 1)) for h in headers]
    keys = [part_key(header, part) for header in headers for part in range(3)]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("value", [b"hello", b"{}", b'{"type":"snapshot","version":2,"scope":"topic"}'])
def test_a_foreign_message_is_an_error(value):
    with pytest.raises(MessageError):
        Joiner().add(value)


def test_replies_wait_for_every_shard_and_forget_an_interrupted_attempt():
    def reply(group, shard, index, count):
        return Snapshot(scope="group", group=group, reply=Reply(shard, 2, index, count))

    replies = Replies()
    for early in (reply("old", 1, 0, 2), reply(None, 0, 0, 1), reply("a", 1, 0, 2)):
        assert replies.add(early) is None
    assert [snapshot.group for snapshot in replies.add(reply("b", 1, 1, 2))] == ["a", "b"]


def test_a_threshold_in_a_request_replaces_the_workers():
    defaults = Question(kind="closed", min_support=0.01, max_size=3)
    assert with_defaults(Question(min_count=5), defaults) == Question(kind="closed", min_count=5, max_size=3)
    assert with_defaults(Question(), defaults) == defaults
